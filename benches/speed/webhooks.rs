//! Taking signed commands, beside Probot with a handler that does and stores nothing.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use stand_ins::deployment::{Deployment, toolchain_env};
use stand_ins::github::example_payloads;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::{BINARY, median_of};

/// `make bench` installs it.
const PROBOT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/probot/node_modules/.bin/probot");
const EMPTY_APP: &str = "export default (app) => app.on('issue_comment.created', async () => {});";
const CONNECTIONS: usize = 32;
const WEBHOOKS_EACH: usize = 1000;

struct Figures {
    rate: f64,
    p99: Duration,
    idle_mb: f64,
    /// The part of it that is not mapped from files, which the system can take back.
    own_mb: f64,
    peak_mb: f64,
}

pub async fn run() -> Result<()> {
    let [ours, probot, floor] = [BINARY, PROBOT, "true"].map(start_up_time);
    let (ours, probot) = (ours?, probot.context("running Probot; `make bench` installs it")?);
    let ratio = probot.div_duration_f64(ours);
    println!(
        "--version: {ours:.1?}; Probot {probot:.0?}; {ratio:.0} times as fast; `true` {:.1?}",
        floor?
    );

    let mut deployment = Deployment::new(BINARY).await;
    let batches = signed_commands(&deployment.github.webhook_secret())?;
    let url = deployment.serve(&["--workers", "0"]).await;
    let address = url.trim_start_matches("http://").trim_end_matches("/webhook");
    let ours = under_load(address, deployment.process_id(), &batches, "stored\n").await?;
    deployment.kill();
    let probot = probot_under_load(&deployment, &batches).await?;

    for (name, Figures { rate, p99, idle_mb, own_mb, peak_mb }) in
        [("mini-ork", &ours), ("Probot", &probot)]
    {
        println!(
            "{name}: {rate:.0} webhooks a second, p99 {p99:.1?}; {idle_mb:.0} MB idle ({own_mb:.0} its own), {peak_mb:.0} MB at most"
        );
    }
    println!(
        "{:.1} times the rate, {:.2} of the p99; {:.2} of the memory idle, {:.2} at most; one fsync {:.1?}",
        ours.rate / probot.rate,
        ours.p99.div_duration_f64(probot.p99),
        ours.idle_mb / probot.idle_mb,
        ours.peak_mb / probot.peak_mb,
        fsync_time(&deployment.home())?,
    );
    Ok(())
}

fn start_up_time(program: &str) -> Result<Duration> {
    let mut command = std::process::Command::new(program);
    command.arg("--version").env_clear().envs(toolchain_env()).stdout(Stdio::null());
    median_of(11, || Ok(command.status().map(drop)?))
}

fn fsync_time(dir: &Path) -> Result<Duration> {
    let mut file = File::create(dir.join("floor"))?;
    median_of(200, || Ok(file.write_all(&[0; 4096]).and_then(|()| file.sync_data())?))
}

/// GitHub's own example of 12 KB, with a new id each time. There is a batch for each connection.
fn signed_commands(secret: &str) -> Result<Vec<Vec<String>>> {
    let examples = example_payloads().into_iter();
    let mut comments = examples
        .filter(|(event, payload)| event == "issue_comment" && payload["action"] == "created");
    let mut payload = comments.next().context("an example comment")?.1;
    (payload["installation"], payload["comment"]["body"]) =
        (json!({"id": 1}), json!("/mini-ork status"));

    let mut batches = vec![Vec::new(); CONNECTIONS];
    for id in 0..CONNECTIONS * WEBHOOKS_EACH {
        payload["comment"]["id"] = json!(id);
        let (body, mac) =
            (payload.to_string(), Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())?);
        let (signature, length) =
            (hex::encode(mac.chain_update(&body).finalize().into_bytes()), body.len());
        batches[id % CONNECTIONS].push(format!(
            "POST /webhook HTTP/1.1\r\nhost: x\r\nx-github-event: issue_comment\r\n\
             x-github-delivery: {id}\r\nx-hub-signature-256: sha256={signature}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        ));
    }
    Ok(batches)
}

async fn probot_under_load(deployment: &Deployment, batches: &[Vec<String>]) -> Result<Figures> {
    let (github, app) = (&deployment.github, deployment.home().join("app.mjs"));
    fs::write(&app, EMPTY_APP)?;
    let address = TcpListener::bind("127.0.0.1:0").await?.local_addr()?;
    let mut command = tokio::process::Command::new(PROBOT);
    command.arg("run").arg(app).current_dir(deployment.home()).env_clear().envs(toolchain_env());
    command.envs([
        ("APP_ID", github.app_id().to_string()),
        ("PRIVATE_KEY", github.private_key_pem()),
        ("WEBHOOK_SECRET", github.webhook_secret()),
        ("HOST", address.ip().to_string()),
        ("PORT", address.port().to_string()),
        ("WEBHOOK_PATH", "/webhook".to_owned()),
        ("GHE_PROTOCOL", "http".to_owned()),
        ("GHE_HOST", github.server_url().replace("http://", "")),
        ("NODE_ENV", "production".to_owned()),
        ("LOG_LEVEL", "error".to_owned()),
    ]);
    let probot = command.kill_on_drop(true).spawn()?;
    deployment.until("Probot listens", || std::net::TcpStream::connect(address).ok()).await;
    let process = probot.id().context("Probot has ended")?;
    under_load(&address.to_string(), process, batches, "ok\n").await
}

async fn under_load(
    address: &str,
    process: u32,
    batches: &[Vec<String>],
    receipt: &'static str,
) -> Result<Figures> {
    tokio::time::sleep(Duration::from_secs(2)).await;
    let (idle_mb, batches) = (megabytes(process, "VmRSS:")?, batches.to_vec());
    let own_mb = megabytes(process, "RssAnon:")?;
    let (started, mut senders) = (Instant::now(), JoinSet::new());
    for batch in batches {
        senders.spawn(send_in_turn(TcpStream::connect(address).await?, batch, receipt));
    }
    let mut waits = senders.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let rate = f64::from(u32::try_from(waits.len())?) / started.elapsed().as_secs_f64();
    waits.sort();
    let p99 = waits[waits.len() * 99 / 100];
    Ok(Figures { rate, p99, idle_mb, own_mb, peak_mb: megabytes(process, "VmHWM:")? })
}

async fn send_in_turn(
    mut connection: TcpStream,
    requests: Vec<String>,
    receipt: &str,
) -> Result<Vec<Duration>> {
    let mut waits = Vec::new();
    for request in &requests {
        let (started, mut answer) = (Instant::now(), Vec::with_capacity(512));
        connection.write_all(request.as_bytes()).await?;
        while !String::from_utf8_lossy(&answer).contains(receipt) {
            let is_open = connection.read_buf(&mut answer).await? > 0;
            ensure!(is_open && answer.starts_with(b"HTTP/1.1 20"), "{}", answer.escape_ascii());
        }
        waits.push(started.elapsed());
    }
    Ok(waits)
}

fn megabytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
