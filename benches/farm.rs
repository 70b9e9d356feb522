//! What a night costs its host: 200 simulated phones and 20 plans, through the real runner, ledger and morning page.
//!
//!     cargo bench --bench farm
//!
//! A phone follows its jobs with the agent's own step loop on a counted clock, and then sleeps for the time that it
//! counted. So all that the night takes beyond its slowest phone is the host's doing. adb is left out.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use benchctl::agent::{self, Link, Loaded, Loader};
use benchctl::assets::Store;
use benchctl::clock::Clock;
use benchctl::device::{Device, Ending, Host, Launch};
use benchctl::farm::{self, Executor, Member, Night, Policy};
use benchctl::onnx::empty;
use benchctl::progress::Progress;
use benchctl::report::block::Render;
use benchctl::report::morning::Readers;
use benchctl::report::render::{Html, Markdown};
use benchctl::report::{self, morning};
use benchctl::wire::{Hash, Hello, Job, JobArm, Record, Tensors};
use benchctl::workspace::Workspace;

const PHONES: u32 = 200;
const PLANS: usize = 20;
/// The baseline's pass on the slowest phone. The fastest takes half, and the other arm half again.
const SLOWEST_PASS: Duration = Duration::from_millis(20);

#[derive(Clone, Default)]
struct Counted(Rc<Cell<Duration>>);

impl Clock for Counted {
    fn now(&self) -> Duration {
        self.0.get()
    }

    fn sleep(&self, duration: Duration) {
        self.0.set(self.0.get() + duration);
    }

    fn tick(&self) -> Duration {
        Duration::from_nanos(50)
    }
}

struct Arm {
    clock: Counted,
    pass: Duration,
    input: Tensors,
}

impl Loader for Arm {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        let pass = if arm.name.starts_with("small") { self.pass / 2 } else { self.pass };
        Ok(Box::new(Arm { clock: self.clock.clone(), pass, input: Tensors(Vec::new()) }))
    }
}

impl Loaded for Arm {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        self.input = input.clone();
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.clock.sleep(self.pass);
        Ok(())
    }

    fn outputs(&mut self) -> Result<Tensors> {
        let input = self.input.get(empty::INPUT).context("no input")?;
        let negated = input.values().map(|value| -value);
        let output = benchctl::wire::Tensor::from_values(input.dtype(), input.shape().to_vec(), negated)?;
        Ok(Tensors(vec![(empty::OUTPUT.into(), output)]))
    }
}

struct Phone {
    pass: Duration,
    busy_ns: Arc<AtomicU64>,
    files: HashMap<Hash, Vec<u8>>,
    records: Vec<Record>,
}

impl Device for Phone {
    fn kind(&self) -> &'static str {
        "simulated"
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        self.store(&input.encode()?)
    }

    fn run(&mut self, job: Job, _: Duration) -> Result<Launch> {
        let clock = Counted::default();
        self.records = vec![Record::Hello(Hello { tick_ns: clock.tick().as_nanos() as u64, ..Hello::default() })];
        agent::follow(
            &job,
            &mut Arm { clock: clock.clone(), pass: self.pass, input: Tensors(Vec::new()) },
            &clock,
            self,
        )?;
        self.records.push(Record::End { count: self.records.len() as u64 + 1, others: Some(0.0) });
        std::thread::sleep(clock.now());
        self.busy_ns.fetch_add(clock.now().as_nanos() as u64, Ordering::Relaxed);
        Ok(Launch { records: std::mem::take(&mut self.records), ending: Ending::Finished, log: String::new() })
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        self.files.get(file).cloned().context("no such file")
    }

    fn tidy(&mut self) -> Result<()> {
        self.files.clear();
        Ok(())
    }
}

impl Link for Phone {
    fn emit(&mut self, record: Record) -> Result<()> {
        self.records.push(record);
        Ok(())
    }

    fn input(&mut self, file: &Hash) -> Result<Tensors> {
        Tensors::decode(&self.fetch(file)?)
    }

    fn store(&mut self, bytes: &[u8]) -> Result<Hash> {
        self.files.insert(Hash::of(bytes), bytes.to_vec());
        Ok(Hash::of(bytes))
    }

    fn busy_since(&self, _: Option<Duration>) {}
}

/// The most resident memory that this process had, sampled: the agent's step loop resets the system's own peak.
fn watch_memory() -> Result<Arc<AtomicU64>> {
    let peak = Arc::new(AtomicU64::new(0));
    let (seen, mut system) = (peak.clone(), sysinfo::System::new()?);
    let (pid, kind) = (sysinfo::Pid::from_u32(std::process::id()), sysinfo::ProcessRefreshKind::nothing());
    std::thread::spawn(move || {
        loop {
            let own = sysinfo::ProcessesToUpdate::Some(&[pid]);
            system.refresh_processes_specifics(own, false, kind.without_tasks().with_memory());
            seen.fetch_max(system.process(pid).map_or(0, sysinfo::Process::memory), Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    Ok(peak)
}

fn main() -> Result<ExitCode> {
    // The check of parity starts this program as the host's agent.
    if let [_, first, folder] = &Vec::from_iter(std::env::args())[..]
        && first == agent::SUBCOMMAND
    {
        return Ok(agent::main(Path::new(folder)));
    }
    let (root, tokio, progress) = (tempfile::tempdir()?, tokio::runtime::Runtime::new()?, Progress::silent());
    let workspace = Workspace::find(Some(root.path()))?;
    let host = Host { store: Store::new(progress.clone())?, progress, tokio: tokio.handle().clone() };
    host.store.runtime()?;
    std::fs::write(root.path().join("model.onnx"), empty::bytes())?;
    let plans: Vec<_> = (0..PLANS).map(|plan| format!("plan{plan}.toml")).collect();
    for (at, plan) in plans.iter().enumerate() {
        let text =
            format!("[models.m{at}]\nbaseline = 'big'\nvariants = {{ big = 'model.onnx', small = 'model.onnx' }}");
        std::fs::write(root.path().join(plan), text)?;
    }
    let busy: Vec<Arc<AtomicU64>> = (0..PHONES).map(|_| Arc::default()).collect();
    let member = |(at, busy_ns): (u32, Arc<AtomicU64>)| {
        let pass = SLOWEST_PASS * (PHONES + at + 1) / (2 * PHONES);
        Member::new(&format!("phone{at}"), move |_, _| {
            Ok(Box::new(Phone { pass, busy_ns: busy_ns.clone(), files: HashMap::new(), records: Vec::new() }))
        })
    };
    let members: Vec<_> = (0..).zip(busy.clone()).map(member).collect();

    let (peak, start) = (watch_memory()?, Instant::now());
    let night = Night::begin(&workspace, 1, plans, members.iter().map(|member| member.name.clone()).collect())?;
    let executor = Arc::new(Executor::new(&workspace, &host, &night.name, night.seed));
    let units = executor.units(&night.plans, &members);
    let policy =
        Policy { attempts: 1, backoff: Duration::ZERO, deadline: Duration::from_secs(3600), quiet: Duration::ZERO };
    let gaps = tokio.block_on(farm::run(executor, &members, &units, policy, &host.progress));
    let morning = farm::gather(&workspace, &night, units, gaps)?;
    report::update(&workspace)?;
    std::hint::black_box((
        Markdown::default().render(&morning::page(&morning, Readers::Public)),
        Html.render(&morning::page(&morning, Readers::Private(night.folder())))?,
        morning::junit(&morning)?,
    ));
    let took = start.elapsed();

    ensure!(morning.gaps().next().is_none(), "there are gaps, such as {:?}", morning.gaps().next());
    let slowest = Duration::from_nanos(busy.iter().map(|ns| ns.load(Ordering::Relaxed)).max().unwrap_or(0));
    let (ratio, megabytes) = (took.div_duration_f64(slowest), peak.load(Ordering::Relaxed) / 1_000_000);
    println!("{} comparisons recorded", morning.lines.len());
    println!("night {took:.1?}, slowest phone {slowest:.1?}: {ratio:.3}× (target 1.1)");
    println!("peak memory {megabytes} MB (target 300)");
    Ok(ExitCode::from(u8::from(ratio > 1.1 || megabytes >= 300)))
}
