//! Headless Chromium, driven through its debugging protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{isolated, tool};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server --hide-scrollbars \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage \
    --remote-debugging-pipe";
/// Chromium reads the protocol from descriptor 3, and writes it to 4.
const LAUNCH: &str = r#"exec "$(command -v chromium || command -v google-chrome)" "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null"#;
const WATCH: &str = "window.trouble = [];
    addEventListener('securitypolicyviolation', event => trouble.push('policy: ' + event.effectiveDirective));
    addEventListener('error', event => trouble.push('error: ' + event.message))";
const AUDIT: &str = "axe.run({preload: false}).then(found => [
    ...found.violations.flatMap(rule => rule.nodes.map(node => `${rule.id}: ${node.html.slice(0, 200)}`)),
    ...document.documentElement.scrollWidth > innerWidth ? ['it is wider than the window'] : [],
    ...trouble])";
const LOOKS: [(&str, u32, &str); 3] =
    [("light", 1280, "light"), ("dark", 1280, "dark"), ("phone", 375, "light")];

pub struct Chromium {
    process: Child,
    answers: BufReader<ChildStdout>,
    last_id: u64,
    session: Option<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// `ork.test` leads to `origin`, and no other name leads anywhere.
    pub fn start(origin: &str) -> Self {
        let profile = tempfile::tempdir().expect("a temporary directory");
        let address = origin.trim_start_matches("http://");
        let mut command = isolated("/bin/sh", profile.path());
        command
            .args(["-c", LAUNCH, "sh"])
            .args(FLAGS.split_whitespace())
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg(format!(
                "--host-resolver-rules=MAP ork.test {address}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            ));
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn();
        let mut process = process.expect("a shell");
        let answers = BufReader::new(process.stdout.take().expect("a pipe"));
        let mut browser = Self { process, answers, last_id: 0, session: None, _profile: profile };
        let target = browser.call("Target.createTarget", &json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", &attach)["sessionId"].clone());
        browser.call("Page.enable", &json!({}));
        browser.call("Page.addScriptToEvaluateOnNewDocument", &json!({"source": WATCH}));
        browser
    }

    pub fn open(&mut self, url: &str) {
        self.eval("window.isLeft = true");
        let opened = self.call("Page.navigate", &json!({"url": url}));
        assert!(opened["errorText"].is_null(), "{url}: {opened}");
        self.wait_until("!window.isLeft");
    }

    /// Waits for the page that the click leads to.
    pub fn click(&mut self, selector: &str) {
        self.eval(&format!(
            "window.isLeft = true; setTimeout(() => document.querySelector({selector:?}).click())"
        ));
        self.wait_until("!window.isLeft");
    }

    pub fn eval(&mut self, code: &str) -> Value {
        self.try_eval(code).unwrap_or_else(|error| panic!("{code:.200}: {error}"))
    }

    /// What each element shows.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let code = format!(
            "[...document.querySelectorAll({selector:?})].map(it => it.innerText.replace(/\\s+/g, ' ').trim())"
        );
        serde_json::from_value(self.eval(&code)).expect("a list of strings")
    }

    pub fn wait_until(&mut self, condition: &str) {
        let (started, code) =
            (Instant::now(), format!("document.readyState == 'complete' && !!({condition})"));
        // Between two pages there is nothing to run it in.
        while self.try_eval(&code) != Ok(true.into()) {
            let is_late = started.elapsed() > Duration::from_mins(2);
            assert!(
                !is_late,
                "never {condition}:\n{}",
                self.eval("location + document.body.innerText")
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Light, dark and on a phone, the page fits, keeps to its policy and satisfies axe-core.
    /// Leaves a screenshot of each in `target/tmp/pages`.
    pub fn audit(&mut self, name: &str) {
        let axe = std::fs::read_to_string(tool("axe/node_modules/axe-core/axe.min.js"))
            .expect("axe-core");
        self.eval(&format!("{axe};0"));
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pages");
        std::fs::create_dir_all(&dir).expect("a directory");
        for (look, width, scheme) in LOOKS {
            let screen =
                json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
            self.call("Emulation.setDeviceMetricsOverride", &screen);
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.call("Emulation.setEmulatedMedia", &media);
            let height = self.eval("Math.min(document.documentElement.scrollHeight, 5000)");
            let clip = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
            let shot = self.call(
                "Page.captureScreenshot",
                &json!({"clip": clip, "captureBeyondViewport": true}),
            );
            let image = BASE64_STANDARD
                .decode(shot["data"].as_str().unwrap_or_default())
                .expect("an image");
            std::fs::write(dir.join(format!("{name}-{look}.png")), image).expect("a screenshot");
            assert_eq!(self.eval(AUDIT), json!([]), "{name}, {look}");
        }
    }

    fn try_eval(&mut self, code: &str) -> Result<Value, Value> {
        let request = json!({"expression": code, "awaitPromise": true, "returnByValue": true});
        let answer = self.try_call("Runtime.evaluate", &request)?;
        answer
            .get("exceptionDetails")
            .map_or_else(|| Ok(answer["result"]["value"].clone()), |it| Err(it.clone()))
    }

    fn call(&mut self, method: &str, params: &Value) -> Value {
        self.try_call(method, params).unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    fn try_call(&mut self, method: &str, params: &Value) -> Result<Value, Value> {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().expect("a pipe");
        pipe.write_all(format!("{request}\0").as_bytes()).expect("Chromium is installed");
        loop {
            let mut message = Vec::new();
            self.answers.read_until(0, &mut message).expect("a readable pipe");
            assert_eq!(message.pop(), Some(0), "Chromium has stopped, or is not installed");
            let message: Value = serde_json::from_slice(&message).expect("JSON");
            if message["id"] == self.last_id {
                return message.get("result").cloned().ok_or(message);
            }
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It may have ended already, which the test has then said.
        kill_process_group(Pid::from_child(&self.process), Signal::KILL).ok();
        self.process.wait().expect("the browser ends");
    }
}
