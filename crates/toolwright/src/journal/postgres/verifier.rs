//! Whether a server's certificate is trusted.
//!
//! rustls judges chains, names and revocation. libpq also accepts what PostgreSQL's manual tells people to make and the
//! web does not allow: a self-signed certificate as its own root, one of version 1, and a host named only in `CN`.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use super::certificate::Certificate;

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without it, any certificate will do.
    pub(super) trust: Option<Trust>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct Trust {
    /// There is none if no trusted certificate may sign others.
    pub(super) chains: Option<Arc<WebPkiServerVerifier>>,
    /// The certificates of the user's own file.
    pub(super) own_roots: Vec<Certificate>,
    /// Only rustls reads revocation lists.
    pub(super) has_revocations: bool,
    pub(super) host: HostCheck,
}

/// Whether a certificate must name the host that it is shown by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum HostCheck {
    Required,
    Skipped,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let parsed = Certificate::parse(certificate);
        if let Some(parsed) = &parsed
            && trust.vouches_without_rustls(parsed, &self.algorithms)
        {
            parsed.check_dates(now)?;
        } else {
            let chains = trust.chains.as_ref().ok_or(CertificateError::UnknownIssuer)?;
            let verdict = chains.verify_server_cert(certificate, intermediates, host, ocsp_response, now);
            if !verdict.as_ref().is_err_and(is_only_about_the_name) {
                return verdict;
            }
        }
        let has_common_name = parsed.is_some_and(|parsed| parsed.has_common_name(host));
        if trust.host == HostCheck::Required && !has_common_name {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        // rustls cannot read a certificate of version 1, but its key can still encrypt the connection.
        if let Some(old) = Certificate::parse(certificate).filter(Certificate::is_version_1) {
            let key = old.public_key()?;
            return crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms);
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// rustls looks at the name last, so such an error vouches for the chain.
fn is_only_about_the_name(error: &Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
}

impl Trust {
    /// Covers only the user's own roots, and the kinds of certificate that rustls refuses whoever signed them.
    fn vouches_without_rustls(&self, certificate: &Certificate, algorithms: &WebPkiSupportedAlgorithms) -> bool {
        if self.has_revocations {
            return false;
        }
        if certificate.is_self_issued() && self.own_roots.contains(certificate) {
            return true;
        }
        let is_refused_by_rustls = certificate.is_version_1() || certificate.is_authority();
        is_refused_by_rustls && self.own_roots.iter().any(|root| certificate.is_plainly_issued_by(root, algorithms))
    }
}
