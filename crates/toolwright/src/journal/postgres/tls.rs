//! When a connection is encrypted and whom it trusts, by libpq's rules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;

use super::certificate::Certificate;
use super::error::Error;
use super::settings::Settings;
use super::verifier::{HostCheck, Trust, Verifier};

/// The values of `sslmode`, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// Who may vouch for the server.
#[derive(Clone, Debug, PartialEq)]
enum Roots {
    /// The server is not verified.
    None,
    /// The user's own, and nobody else.
    Own(Pem),
    System,
    /// The authorities that browsers trust, as they are compiled in.
    Public,
}

/// A setting that names a PEM file, or holds its text.
#[derive(Clone, PartialEq)]
struct Pem {
    setting: &'static str,
    source: PemSource,
}

#[derive(Clone, PartialEq)]
enum PemSource {
    File(PathBuf),
    Text(String),
}

#[derive(Clone)]
pub(super) struct Tls {
    mode: Mode,
    roots: Roots,
    revocations: Option<Pem>,
    identity: Option<Identity>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_host_name: bool,
}

/// What the client proves itself with.
#[derive(Clone)]
struct Identity {
    certificate: Pem,
    key: Pem,
}

/// How to connect, and how to try again if that fails.
pub(super) struct Attempts {
    pub(super) first: SslMode,
    pub(super) second: Option<SslMode>,
}

impl Tls {
    /// `defaults` is the folder of `root.crt` and `root.crl`.
    pub(super) fn new(settings: &Settings, defaults: Option<&Path>) -> Result<Self, Error> {
        let mode = read_mode(settings)?;
        let roots = read_roots(settings, mode, defaults)?;
        let identity = match (Pem::named(settings, "sslcert"), Pem::named(settings, "sslkey")) {
            (Some(certificate), _) if !certificate.exists() => {
                tracing::warn!("the file that sslcert names does not exist, so the journal shows no certificate");
                None
            }
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) => None,
            _ if mode == Mode::Disable => None,
            _ => return Err(Error::new("sslcert and sslkey must be given together")),
        };
        let mut revocations = Pem::named(settings, "sslcrl");
        match roots {
            Roots::None if revocations.is_some() => tracing::warn!("sslcrl has no effect without a root certificate"),
            Roots::Own(_) => revocations = revocations.or_else(|| Pem::by_default("sslcrl", defaults, "root.crl")),
            _ => {}
        }
        let sends_host_name = settings.get("sslsni") != Some("0");
        Ok(Self { mode, roots, revocations, identity, versions: read_versions(settings)?, sends_host_name })
    }

    pub(super) fn attempts(&self) -> Attempts {
        match self.mode {
            Mode::Disable => Attempts { first: SslMode::Disable, second: None },
            Mode::Allow => Attempts { first: SslMode::Disable, second: Some(SslMode::Require) },
            Mode::Prefer => Attempts { first: SslMode::Prefer, second: Some(SslMode::Disable) },
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => Attempts { first: SslMode::Require, second: None },
        }
    }

    /// Reads the files. That is done for each connection, so that a renewed certificate needs no restart.
    pub(super) fn client_config(&self, attempt: SslMode) -> Result<ClientConfig, Error> {
        let is_used = attempt != SslMode::Disable;
        let provider = Arc::new(aws_lc_rs::default_provider());
        let trust = if is_used { self.trust(&provider)? } else { None };
        let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(Error::new)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some(Identity { certificate, key }) if is_used => {
                let private_key = key.read::<PrivateKeyDer<'static>>()?.swap_remove(0);
                builder.with_client_auth_cert(certificate.read()?, private_key).map_err(|error| key.unusable(error))?
            }
            _ => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_host_name;
        Ok(config)
    }

    fn trust(&self, provider: &Arc<CryptoProvider>) -> Result<Option<Trust>, Error> {
        let mut store = RootCertStore::empty();
        let mut own_roots = Vec::new();
        match &self.roots {
            Roots::None => return Ok(None),
            Roots::Own(pem) => {
                for root in pem.read::<CertificateDer<'static>>()? {
                    let parsed = Certificate::parse(&root);
                    // rustls does not look at a root's dates.
                    if parsed.as_ref().is_some_and(|parsed| parsed.check_dates(UnixTime::now()).is_err()) {
                        continue;
                    }
                    // Nor does it ask whether a root may sign. One that may not vouches only for itself.
                    if !parsed.as_ref().is_some_and(Certificate::is_end_entity) {
                        store.add(root).map_err(|error| pem.unusable(error))?;
                    }
                    own_roots.extend(parsed);
                }
                if store.is_empty() && own_roots.is_empty() {
                    return Err(pem.unusable("its certificates have expired, or are not yet valid"));
                }
            }
            Roots::System => {
                store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            Roots::Public => store.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        let chains = if store.is_empty() { None } else { Some(self.chain_verifier(store, provider)?) };
        Ok(Some(Trust { chains, own_roots, has_revocations: self.revocations.is_some(), host: self.host_check() }))
    }

    fn chain_verifier(
        &self,
        store: RootCertStore,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Arc<WebPkiServerVerifier>, Error> {
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone());
        let Some(revocations) = &self.revocations else { return builder.build().map_err(Error::new) };
        let builder = builder.with_crls(revocations.read()?).enforce_revocation_expiration();
        builder.build().map_err(|error| revocations.unusable(format!("{error}; it must be a list of version 2")))
    }

    fn host_check(&self) -> HostCheck {
        match self.roots {
            Roots::Own(_) if self.mode != Mode::VerifyFull => HostCheck::Skipped,
            // Anybody can get a certificate from a public authority, so only the name in it proves anything.
            _ => HostCheck::Required,
        }
    }
}

fn read_mode(settings: &Settings) -> Result<Mode, Error> {
    let mode = match settings.get("sslmode").map(str::to_ascii_lowercase).as_deref() {
        None if settings.get("sslrootcert") == Some("system") => Mode::VerifyFull,
        Some("disable") => Mode::Disable,
        Some("allow") => Mode::Allow,
        None | Some("prefer") => Mode::Prefer,
        Some("require") => Mode::Require,
        Some("verify-ca") => Mode::VerifyCa,
        Some("verify-full") => Mode::VerifyFull,
        Some(_) => return Err(Error::new("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
    };
    // These are older ways to say `sslmode=require`.
    for name in ["ssl", "requiressl"] {
        match settings.get(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("0" | "false") => {}
            Some("1" | "true" | "require") => return Ok(mode.max(Mode::Require)),
            Some(_) => {
                return Err(Error::new(format!("the setting {name} must be true or false. Use sslmode instead")));
            }
        }
    }
    Ok(mode)
}

/// As in libpq, a root certificate that exists is used in every mode that encrypts.
fn read_roots(settings: &Settings, mode: Mode, defaults: Option<&Path>) -> Result<Roots, Error> {
    if settings.get("sslrootcert") == Some("system") {
        if mode != Mode::VerifyFull {
            return Err(Error::new("sslrootcert=system proves nothing unless sslmode is verify-full"));
        }
        return Ok(Roots::System);
    }
    if mode == Mode::Disable {
        return Ok(Roots::None);
    }
    let must_verify = mode >= Mode::VerifyCa;
    match Pem::named(settings, "sslrootcert").or_else(|| Pem::by_default("sslrootcert", defaults, "root.crt")) {
        Some(pem) if must_verify || pem.exists() => Ok(Roots::Own(pem)),
        Some(_) => {
            tracing::warn!("the file that sslrootcert names does not exist, so the journal's server is not verified");
            Ok(Roots::None)
        }
        None if must_verify => Ok(Roots::Public),
        None => Ok(Roots::None),
    }
}

fn read_versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, Error> {
    let minor_version = |name: &str| match settings.get(name).map(str::to_ascii_lowercase).as_deref() {
        None => Ok(None),
        Some("tlsv1") => Ok(Some(0)),
        Some("tlsv1.1") => Ok(Some(1)),
        Some("tlsv1.2") => Ok(Some(2)),
        Some("tlsv1.3") => Ok(Some(3)),
        Some(_) => Err(Error::new(format!("{name} must be TLSv1.2 or TLSv1.3"))),
    };
    let lowest = minor_version("ssl_min_protocol_version")?.unwrap_or(2);
    let highest = minor_version("ssl_max_protocol_version")?.unwrap_or(3);
    let mut versions = Vec::new();
    for (minor, version) in [(3, &TLS13), (2, &TLS12)] {
        if (lowest..=highest).contains(&minor) {
            versions.push(version);
        }
    }
    if versions.is_empty() {
        return Err(Error::new("ssl_min_protocol_version and ssl_max_protocol_version leave neither TLS 1.2 nor 1.3"));
    }
    Ok(versions)
}

impl Pem {
    fn named(settings: &Settings, setting: &'static str) -> Option<Self> {
        let value = settings.get(setting)?;
        let is_text = value.contains("-----BEGIN");
        let source = if is_text { PemSource::Text(value.trim().into()) } else { PemSource::File(path_of(value)) };
        Some(Self { setting, source })
    }

    fn by_default(setting: &'static str, folder: Option<&Path>, file_name: &str) -> Option<Self> {
        Some(Self { setting, source: PemSource::File(folder?.join(file_name)) }).filter(Self::exists)
    }

    fn exists(&self) -> bool {
        match &self.source {
            PemSource::File(path) => path.exists(),
            PemSource::Text(_) => true,
        }
    }

    /// The items of one kind, of which there is at least one.
    fn read<T: PemObject>(&self) -> Result<Vec<T>, Error> {
        let bytes = match &self.source {
            PemSource::File(path) => std::fs::read(path).map_err(|error| self.unusable(error))?,
            PemSource::Text(text) => text.clone().into_bytes(),
        };
        let without_mark = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        // The parser's own errors quote the text, which may be a key.
        match T::pem_slice_iter(without_mark).collect::<Result<Vec<T>, _>>() {
            Ok(items) if !items.is_empty() => Ok(items),
            _ => Err(self.unusable("it holds nothing of that kind in unencrypted PEM")),
        }
    }

    fn unusable(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("{self:?} is unusable: {cause}"))
    }
}

/// A `+` in a URL's query is read as a space, where libpq keeps it. Whichever file exists is the one that was meant.
fn path_of(value: &str) -> PathBuf {
    let literal = PathBuf::from(value.replace(' ', "+"));
    if !Path::new(value).exists() && literal.exists() { literal } else { value.into() }
}

impl std::fmt::Debug for Pem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.source {
            // A key that is pasted in some other form than PEM would be taken for a path.
            PemSource::File(path) if self.setting != "sslkey" => write!(formatter, "{} {path:?}", self.setting),
            _ => formatter.write_str(self.setting),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::settings::tests::with_query;
    use super::*;

    fn tls(query: &str, defaults: Option<&Path>) -> Result<Tls, Error> {
        Tls::new(&with_query(query).unwrap(), defaults)
    }

    #[test]
    fn a_root_file_that_exists_is_the_only_authority_in_every_mode_that_encrypts() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root.crt");
        std::fs::write(&root, "").unwrap();
        let own = Roots::Own(Pem { setting: "sslrootcert", source: PemSource::File(root.clone()) });
        for mode in ["allow", "prefer", "require", "verify-ca", "VERIFY-FULL"] {
            assert_eq!(tls(&format!("sslmode={mode}&sslrootcert={}", root.display()), None).unwrap().roots, own);
            assert_eq!(tls(&format!("sslmode={mode}"), Some(folder.path())).unwrap().roots, own);
        }
    }

    #[test]
    fn public_authorities_serve_only_if_no_file_is_named_and_then_the_host_is_checked() {
        let public = tls("sslmode=verify-ca", None).unwrap();
        assert_eq!((public.host_check(), public.roots), (HostCheck::Required, Roots::Public));
        let missing = tls("sslmode=verify-ca&sslrootcert=/no/such/file", None).unwrap();
        assert!(missing.client_config(SslMode::Require).unwrap_err().to_string().contains("/no/such/file"));
    }

    #[test]
    fn the_systems_authorities_mean_verify_full() {
        assert_eq!(tls("sslrootcert=system", None).unwrap().mode, Mode::VerifyFull);
        assert!(tls("sslrootcert=system&sslmode=require", None).is_err());
    }

    #[test]
    fn the_older_switches_never_weaken_the_mode() {
        assert_eq!(tls("ssl=true", None).unwrap().mode, Mode::Require);
        assert_eq!(tls("requiressl=1&sslmode=verify-full", None).unwrap().mode, Mode::VerifyFull);
        assert_eq!(tls("ssl=false&sslmode=require", None).unwrap().mode, Mode::Require);
    }

    #[test]
    fn a_value_that_means_nothing_is_refused() {
        for query in
            ["sslmode=required", "ssl=strict", "ssl_min_protocol_version=1.3", "ssl_max_protocol_version=TLSv1"]
        {
            assert!(tls(query, None).is_err(), "{query}");
        }
    }

    #[test]
    fn a_damaged_key_is_not_quoted() {
        for key in ["sesame", "-----BEGIN%20sesame"] {
            let damaged = tls(&format!("sslcert=-----BEGIN&sslkey={key}"), None).unwrap();
            let message = damaged.client_config(SslMode::Require).unwrap_err().to_string();
            assert!(message.starts_with("sslkey is unusable") && !message.contains("sesame"), "{message}");
        }
    }
}
