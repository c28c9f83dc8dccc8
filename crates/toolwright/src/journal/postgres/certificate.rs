//! What libpq reads in a certificate and rustls does not.

use rustls::CertificateError;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{AuthorityKeyIdentifier, BasicConstraints, KeyUsage, SubjectAltName, SubjectKeyIdentifier};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{TbsCertificate, Version};

/// The extensions that put no limit on what a server's certificate is for.
const PLAIN_EXTENSIONS: [ObjectIdentifier; 4] =
    [AuthorityKeyIdentifier::OID, BasicConstraints::OID, SubjectAltName::OID, SubjectKeyIdentifier::OID];

#[derive(Debug, PartialEq)]
pub(super) struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub(super) fn parse(der: &CertificateDer<'_>) -> Option<Self> {
        x509_cert::Certificate::from_der(der).ok().map(Self)
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.fields().subject == self.fields().issuer
    }

    pub(super) fn is_version_1(&self) -> bool {
        self.fields().version == Version::V1
    }

    pub(super) fn is_authority(&self) -> bool {
        self.authority_flag() == Some(true)
    }

    /// Whether it says that it may not sign others. An old root says neither.
    pub(super) fn is_end_entity(&self) -> bool {
        self.authority_flag() == Some(false)
    }

    fn authority_flag(&self) -> Option<bool> {
        let (_is_critical, constraints) = self.fields().get::<BasicConstraints>().ok()??;
        Some(constraints.ca)
    }

    pub(super) fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
        Ok(self.fields().subject_public_key_info.to_der().map_err(|_| CertificateError::BadEncoding)?.into())
    }

    pub(super) fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let validity = self.fields().validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        Ok(())
    }

    /// Whether `root` signed this certificate itself, and neither has an extension that might forbid its use.
    pub(super) fn is_plainly_issued_by(&self, root: &Self, algorithms: &WebPkiSupportedAlgorithms) -> bool {
        let is_plain = self.extension_ids().all(|id| PLAIN_EXTENSIONS.contains(&id));
        let is_root_plain = root.extension_ids().all(|id| PLAIN_EXTENSIONS.contains(&id) || id == KeyUsage::OID);
        let may_sign = match root.fields().get::<KeyUsage>() {
            Ok(Some((_is_critical, usage))) => usage.key_cert_sign(),
            Ok(None) => true,
            Err(_) => false,
        };
        let is_its_issuer = root.is_authority() && self.fields().issuer == root.fields().subject;
        is_plain && is_root_plain && may_sign && is_its_issuer && self.is_signed_by(root, algorithms)
    }

    fn is_signed_by(&self, root: &Self, algorithms: &WebPkiSupportedAlgorithms) -> bool {
        let key = &root.fields().subject_public_key_info;
        let Ok(message) = self.fields().to_der() else { return false };
        for algorithm in algorithms.all {
            if is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
                && is_algorithm(&self.0.signature_algorithm, &algorithm.signature_alg_id())
            {
                let signature = self.0.signature.raw_bytes();
                return algorithm.verify_signature(key.subject_public_key.raw_bytes(), &message, signature).is_ok();
            }
        }
        false
    }

    /// As in libpq, the common name counts only if there is no alternative name of the host's kind.
    pub(super) fn has_common_name(&self, host: &ServerName<'_>) -> bool {
        let alternatives = match self.fields().get::<SubjectAltName>() {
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
        let mut attributes = self.fields().subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
        common_name.is_some_and(|name| name_matches(&String::from_utf8_lossy(name.value.value()), &host.to_str()))
    }

    fn fields(&self) -> &TbsCertificate {
        &self.0.tbs_certificate
    }

    fn extension_ids(&self) -> impl Iterator<Item = ObjectIdentifier> {
        self.fields().extensions.iter().flatten().map(|extension| extension.extn_id)
    }
}

/// rustls names an algorithm by the encoding of its identifier, without the header.
fn is_algorithm(identifier: &AlgorithmIdentifierOwned, wanted: &[u8]) -> bool {
    let mut encoded = Vec::new();
    identifier.encode_value(&mut encoded).is_ok() && encoded == wanted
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
