//! Holds an image to what a provider takes. It would refuse the request, and then every later one with that image.

use data_encoding::{BASE64, BASE64_NOPAD};
use imagesize::ImageType;

use crate::tool::Media;

#[derive(Clone, Copy)]
pub(in crate::provider) struct ImageLimits {
    pub(super) mime_types: &'static [&'static str],
    /// Counted in base64.
    pub(super) max_megabytes: usize,
    pub(super) max_side_pixels: Option<usize>,
}

/// An image under the type that its bytes have, whatever the tool called it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Image {
    pub(super) mime_type: &'static str,
    pub(super) base64: String,
}

impl Image {
    /// Fails with the reason, for the model.
    pub(super) fn checked(media: &Media, limits: ImageLimits) -> Result<Self, String> {
        if media.base64().len() > limits.max_megabytes << 20 {
            return Err(format!("it is over the limit of {} MB", limits.max_megabytes));
        }
        // Tools wrap their base64 in lines, or leave out its padding. Providers take neither.
        let digits: Vec<u8> =
            media.base64().bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
        let bytes = BASE64_NOPAD.decode(&digits).map_err(|_| "its data is not base64")?;

        let Some(mime_type) = mime_type_of(&bytes).filter(|found| limits.mime_types.contains(found)) else {
            return Err(format!("its data is none of {}", limits.mime_types.join(", ")));
        };
        if let (Some(limit), Ok(size)) = (limits.max_side_pixels, imagesize::blob_size(&bytes))
            && size.width.max(size.height) > limit
        {
            return Err(format!("it has {} by {} pixels, and a side may have {limit}", size.width, size.height));
        }
        Ok(Self { mime_type, base64: BASE64.encode(&bytes) })
    }
}

fn mime_type_of(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Webp => Some("image/webp"),
        ImageType::Gif => Some("image/gif"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: ImageLimits =
        ImageLimits { mime_types: &["image/png"], max_megabytes: 1, max_side_pixels: Some(100) };

    fn png(height: u32) -> Vec<u8> {
        [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", &height.to_be_bytes()[..], b"\x08"].concat()
    }

    #[test]
    fn the_bytes_decide_the_type_and_the_encoding_is_tidied() {
        let base64 = BASE64.encode(&png(100));
        let untidy = format!("{}\r\n{}", &base64[..8], base64[8..].trim_end_matches('='));
        let image = Image::checked(&Media::from_base64("image/jpg", untidy), LIMITS);
        assert_eq!(image, Ok(Image { mime_type: "image/png", base64 }));
    }

    #[test]
    fn what_would_be_refused_is_left_out_with_the_reason() {
        for (media, reason) in [
            (Media::new("image/png", png(101)), "1 by 101 pixels"),
            (Media::new("image/png", [png(1), vec![0; 1 << 20]].concat()), "1 MB"),
            (Media::new("image/png", "<html>Not found</html>"), "none of image/png"),
            (Media::new("image/gif", b"GIF89a\x01\0\x01\0\0\0\0"), "none of image/png"),
            (Media::from_base64("image/png", "https://example.com/a.png"), "not base64"),
        ] {
            assert!(Image::checked(&media, LIMITS).unwrap_err().contains(reason), "{reason}");
        }
    }
}
