//! Whether a server's certificate is trusted.
//!
//! rustls judges chains, names and revocation. libpq also accepts two things that the web does not, and that
//! PostgreSQL's manual tells people to make: a self-signed certificate as its own root, and a host named only in `CN`.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::{Certificate, TbsCertificate, Version};

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without it, any certificate will do.
    pub(super) trust: Option<Trust>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct Trust {
    pub(super) chains: Arc<WebPkiServerVerifier>,
    /// The certificates of the user's own file.
    pub(super) own_roots: Vec<CertificateDer<'static>>,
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
        if let Some(root) = trust.as_self_signed_root(certificate) {
            check_dates(&root, now)?;
        } else {
            match trust.chains.verify_server_cert(certificate, intermediates, host, ocsp_response, now) {
                // rustls looks at the name last, so this error vouches for the chain.
                Err(Error::InvalidCertificate(
                    CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
                )) => {}
                verdict => return verdict,
            }
        }
        if trust.host == HostCheck::Required && !is_named_in_subject(certificate, host) {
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
        if let Some(old) = parse(certificate).filter(|parsed| parsed.version == Version::V1) {
            let key = old.subject_public_key_info.to_der().map_err(|_| CertificateError::BadEncoding)?;
            return crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms);
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Trust {
    fn as_self_signed_root(&self, certificate: &CertificateDer<'_>) -> Option<TbsCertificate> {
        if !self.own_roots.iter().any(|root| root.as_ref() == certificate.as_ref()) {
            return None;
        }
        parse(certificate).filter(|root| root.subject == root.issuer)
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Option<TbsCertificate> {
    Some(Certificate::from_der(certificate).ok()?.tbs_certificate)
}

fn check_dates(certificate: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    if now.as_secs() < certificate.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > certificate.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// As in libpq, the common name counts only if the certificate has no alternative name of the host's kind.
fn is_named_in_subject(certificate: &CertificateDer<'_>, host: &ServerName<'_>) -> bool {
    let Some(certificate) = parse(certificate) else { return false };
    let alternatives = match certificate.get::<SubjectAltName>() {
        Ok(Some((_is_critical, names))) => names.0,
        Ok(None) => Vec::new(),
        Err(_) => return false,
    };
    let is_of_the_hosts_kind = |name: &GeneralName| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
        _ => matches!(name, GeneralName::DnsName(_)),
    };
    if alternatives.iter().any(is_of_the_hosts_kind) {
        return false;
    }
    let mut attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    common_name.is_some_and(|name| name_matches(&String::from_utf8_lossy(name.value.value()), &host.to_str()))
}

/// A leading `*.` stands for exactly one label.
fn name_matches(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.") {
        Some(domain) => host.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain)),
        None => pattern.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label() {
        assert!(name_matches("DB.example", "db.example"));
        assert!(name_matches("*.example", "db.example"));
        for host in ["example", "a.db.example", "db.example.org"] {
            assert!(!name_matches("*.example", host), "{host}");
        }
    }
}
