//! Why bubblewrap cannot start on this machine, and what to do about it.

use std::path::Path;

/// A kernel setting, the value at which it forbids the sandbox, and one at which it does not.
const SETTINGS: &[(&str, &str, &str)] = &[
    ("user.max_user_namespaces", "0", "15000"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
];

pub fn not_installed() -> &'static str {
    if cfg!(target_os = "linux") {
        "bubblewrap is not on PATH, and repository code runs only in a sandbox; install it \
         (`sudo apt-get install bubblewrap`, `sudo dnf install bubblewrap`)"
    } else {
        "mini-ork has a sandbox only on Linux; use a Linux machine or VM, or, for code and issues \
         that you trust, write `sandbox: none` in safety.yaml"
    }
}

/// `root` is `/`, but for tests.
pub fn remedy(root: &Path) -> String {
    let forbids = |(name, forbidding, _): &&(&str, &str, &str)| {
        let file = root.join("proc/sys").join(name.replace('.', "/"));
        std::fs::read_to_string(file).is_ok_and(|value| value.trim() == *forbidding)
    };
    let is_container =
        [".dockerenv", "run/.containerenv"].iter().any(|mark| root.join(mark).exists());
    match SETTINGS.iter().find(forbids) {
        Some((name, _, allowing)) => {
            format!("The kernel forbids user namespaces; run `sudo sysctl {name}={allowing}`")
        }
        None if is_container => "A container must allow user namespaces and a new /proc; start it \
            with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
            --security-opt systempaths=unconfined`"
            .to_owned(),
        None => "bubblewrap needs user namespaces; `bwrap --unshare-all --ro-bind / / true` \
            must work for this user"
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::remedy;

    #[test]
    fn the_remedy_names_what_stands_in_the_way() {
        let root = tempfile::tempdir().unwrap();
        let (root, kernel) = (root.path(), root.path().join("proc/sys/kernel"));
        fs::create_dir_all(&kernel).unwrap();
        fs::write(kernel.join("unprivileged_userns_clone"), "1\n").unwrap();
        assert!(remedy(root).contains("must work for this user"));
        fs::write(root.join(".dockerenv"), "").unwrap();
        assert!(remedy(root).contains("seccomp=unconfined"));
        fs::write(kernel.join("apparmor_restrict_unprivileged_userns"), "1\n").unwrap();
        assert!(remedy(root).ends_with("kernel.apparmor_restrict_unprivileged_userns=0`"));
    }
}
