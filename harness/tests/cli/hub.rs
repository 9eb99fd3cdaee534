//! The model hub and its cache, against a mock that serves one tiny embedder.

use std::fs::{self, File};

use crate::lab::{Lab, Output, Running, files_in, repository};
use crate::mock::{Mock, Response};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn empty(status: u16) -> Response {
    Response { status, headers: Vec::new(), body: String::new() }
}

/// A lab whose cache, in `folder`, holds the model `me/tiny` at the tag `v1`.
fn lab_with_cache(folder: &str) -> Lab {
    let lab = Lab::empty();
    let model = format!("{folder}/hub/models--me--tiny");
    lab.copy_in(&repository("embed/tests/data/layouts/cls"), &format!("{model}/snapshots/{COMMIT}"));
    lab.write(&format!("{model}/refs/v1"), COMMIT);
    lab
}

fn score(lab: &Lab, hub: &Mock, home: &str, flags: &[&str]) -> Output {
    let mut command =
        lab.write("t.txt", "a\nb").command(&[&["score", "t.txt", "--embedder", "me/tiny"], flags].concat());
    for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"]
    {
        command.env_remove(name);
    }
    command.env("HOME", lab.path("home")).env("HF_HOME", home).env("HF_HUB_DOWNLOAD_TIMEOUT", "1");
    Running::start(command.env("HF_HUB_OFFLINE", "0").env("HF_ENDPOINT", format!("http://{}", hub.address))).finish()
}

#[test]
fn hf_home_is_expanded_as_in_python_and_a_revision_is_chosen_or_named_as_unknown() {
    let hub = Mock::start(|_| empty(404).header("x-error-code", "RevisionNotFound"));
    let lab = lab_with_cache("home/x");
    for home in ["~/x", "$HOME/x"] {
        score(&lab, &hub, home, &["--revision", "v1"]).succeeds();
    }
    assert_eq!(hub.count(), 0);

    lab.write("home/x/token", "hf_mine\n");
    score(&lab, &hub, "~/x", &["--revision", "v2"]).fails(2, &["no revision `v2` of `me/tiny`"]);
    assert_eq!(hub.requests()[0].headers["authorization"], "Bearer hf_mine");
    assert!(files_in(&lab.path("~")).is_empty());
}

#[test]
fn a_config_pins_an_embedder_to_a_revision() {
    let model = Mock::good();
    let lab = Lab::new(&model, 1);
    lab.copy_in(&lab_with_cache("cache").path("cache"), "cache");
    lab.model_setting("[scoring]\nembedders = [{ model = \"me/tiny\", revision = \"v1\" }]");
    let mut command = lab.command(&["experiment", crate::lab::CONFIG]);
    Running::start(command.env("HF_HUB_CACHE", "cache/hub").env("HF_HUB_OFFLINE", "1")).finish().succeeds();
    assert!(lab.result("versions.json").contains(COMMIT));
}

#[test]
fn a_gated_model_is_called_gated() {
    for status in [401, 403] {
        let hub = Mock::start(move |_| empty(status).header("x-error-code", "GatedRepo"));
        score(&Lab::empty(), &hub, "cache", &[]).fails(2, &["`me/tiny` is gated", "HF_TOKEN"]);
    }
}

#[test]
fn a_lock_whose_holder_makes_no_progress_is_named() {
    let hub = Mock::start(|_| empty(200).header("x-repo-commit", COMMIT).header("etag", "\"abc\""));
    let lab = Lab::empty();
    let locks = lab.path("cache/hub/.locks/models--me--tiny");
    let lock = fs::create_dir_all(&locks).and_then(|()| File::create(locks.join("abc.lock"))).unwrap();
    lock.lock().unwrap();
    score(&lab, &hub, "cache", &[]).fails(1, &["makes no progress", "abc.lock"]);
}
