//! Company networks: their own certificate authority, and proxies.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::lab::{CONFIG, Lab};
use crate::mock::{Mock, Request, Response};

/// A mock behind TLS, and a lab that holds its authority as `authority.pem`.
fn secure_lab() -> (Mock, Lab) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let tls = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(tls.with_single_cert(vec![certificate.into()], key).unwrap());

    let mock =
        Mock::over(move |stream| StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream), Request::good);
    let lab = Lab::new(&mock, 1);
    lab.edit(CONFIG, "http://", "https://").write("authority.pem", authority.pem());
    (mock, lab)
}

/// A proxy that tunnels to `target` alone, and its count of tunnels.
fn proxy_to(target: SocketAddr) -> (String, Arc<AtomicUsize>) {
    let (listener, tunnels) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("http://{}", listener.local_addr().unwrap()), tunnels.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            assert!(head[0].starts_with(&format!("CONNECT {target} ")));
            count.fetch_add(1, SeqCst);
            let server = TcpStream::connect(target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (url, tunnels)
}

#[test]
fn a_companys_authority_is_trusted_only_once_it_is_named() {
    let (mock, lab) = secure_lab();
    lab.generate().fails(1, &["certificate", "SSL_CERT_FILE"]);
    assert_eq!(mock.count(), 0);
    lab.generate_with(&[("SSL_CERT_FILE", "authority.pem")]).succeeds();
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    for (exempt, is_used) in [("example.org", true), ("127.0.0.1", false)] {
        let (mock, lab) = secure_lab();
        let (proxy, tunnels) = proxy_to(mock.address);
        lab.generate_with(&[("SSL_CERT_FILE", "authority.pem"), ("HTTPS_PROXY", &proxy), ("NO_PROXY", exempt)])
            .succeeds();
        assert_eq!(tunnels.load(SeqCst) > 0, is_used);
    }
}

#[test]
fn a_proxy_that_refuses_is_named_as_a_cause() {
    let ((_mock, lab), proxy) = (secure_lab(), Mock::start(|_| Response::error(403, "no")));
    let proxy = format!("http://me:CANARY123@{}", proxy.address);
    let output =
        lab.generate_with(&[("HTTPS_PROXY", &proxy), ("NO_PROXY", "example.org")]).fails(1, &["cannot reach", "proxy"]);
    assert!(!output.stderr.contains("CANARY123"));
}

#[test]
fn a_redirect_is_not_followed_and_a_web_page_is_not_taken_for_a_reply() {
    let elsewhere = Mock::good();
    let redirect = Response::error(307, "moved").header("location", &format!("{}/chat/completions", elsewhere.url()));
    for response in
        [redirect, Response { status: 200, headers: Vec::new(), body: "<html>\u{1b}[2JSign in</html>".into() }]
    {
        let mock = Mock::start(move |_| response.clone());
        let output = Lab::new(&mock, 1).generate().fails(1, &["`base_url`"]);
        assert!(!output.stderr.contains('\u{1b}'));
    }
    assert_eq!(elsewhere.count(), 0);
}
