//! Runs the agent's real step loop in this process. No other file of the simulation knows of jobs or records.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use benchctl::agent::{Link, Loaded, Loader, follow};
use benchctl::clock::Clock;
use benchctl::device::android::properties::Properties;
use benchctl::device::{Device, Ending, Launch};
use benchctl::wire::{DType, Hash, Hello, Job, JobArm, Phone, Record, Tensor, Tensors};

use super::machine::{Event, Machine, Pass};

pub(super) fn tensors_of(input: usize) -> Result<Tensors> {
    Ok(Tensors(vec![("number".into(), Tensor::from_values(DType::I64, vec![], [input as f64])?)]))
}

pub(super) struct Simulated {
    machine: Rc<Machine>,
    inputs: BTreeMap<Hash, Tensors>,
    outputs: BTreeMap<Hash, Vec<u8>>,
    records: Vec<Record>,
    resident: u64,
}

impl Simulated {
    pub(super) fn new(machine: Rc<Machine>) -> Self {
        Self { machine, inputs: BTreeMap::new(), outputs: BTreeMap::new(), records: Vec::new(), resident: 0 }
    }
}

impl Device for Simulated {
    fn kind(&self) -> &'static str {
        "simulated"
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        let hash = Hash::of(input.0[0].1.bytes());
        self.inputs.insert(hash.clone(), input.clone());
        Ok(hash)
    }

    fn run(&mut self, job: Job, _: Duration) -> Result<Launch> {
        let machine = self.machine.clone();
        machine.begin_job();
        let (tick_ns, available_bytes) = (machine.tick.as_nanos() as u64, machine.available_bytes);
        self.records = vec![Record::Hello(Hello { tick_ns, available_bytes, ..Hello::default() })];
        self.resident = 0;
        let ending = match follow(&job, &mut Arms(machine.clone()), &*machine, self) {
            Ok(()) => {
                self.emit(Record::End { count: self.records.len() as u64 + 1, others: Some(machine.others) })?;
                Ending::Finished
            }
            Err(error) => Ending::Crashed(error.to_string()),
        };
        Ok(Launch { records: std::mem::take(&mut self.records), ending, log: String::new() })
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        self.outputs.get(file).cloned().context("no such output")
    }

    fn phone(&self) -> Option<Phone> {
        self.machine.is_phone.then(|| Properties::parse("").phone())
    }

    fn rest(&mut self, longest: Duration) -> Result<bool> {
        self.machine.sleep(longest);
        Ok(true)
    }

    fn tidy(&mut self) -> Result<()> {
        self.inputs.clear();
        self.outputs.clear();
        Ok(())
    }
}

impl Link for Simulated {
    fn emit(&mut self, mut record: Record) -> Result<()> {
        match &mut record {
            Record::Loaded { .. } => self.resident += self.machine.arm_bytes,
            // The agent has read the memory of the tests' own process.
            Record::Memory { resident, peak, .. } => (*resident, *peak) = (self.resident, self.resident),
            _ => {}
        }
        self.records.push(record);
        Ok(())
    }

    fn input(&mut self, file: &Hash) -> Result<Tensors> {
        self.inputs.get(file).cloned().context("no such input")
    }

    fn store(&mut self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::of(bytes);
        self.outputs.insert(hash.clone(), bytes.to_vec());
        Ok(hash)
    }

    fn busy_since(&self, _: Option<Duration>) {}
}

struct Arms(Rc<Machine>);

impl Loader for Arms {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        let number = arm.name[1..].split_once('@').context("not an arm's name")?.0.parse()?;
        Ok(Box::new(Load { machine: self.0.clone(), next: self.0.load(number) }))
    }
}

struct Load {
    machine: Rc<Machine>,
    next: Pass,
}

impl Loaded for Load {
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        self.next.input = i64::from_le_bytes(input.0[0].1.bytes().try_into()?) as usize;
        Ok(())
    }

    fn pass(&mut self) -> Result<()> {
        self.machine.pass(&mut self.next).map(drop).context("signal 11")
    }

    fn outputs(&mut self) -> Result<Tensors> {
        self.pass().map(|()| Tensors(Vec::new()))
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.machine.note(Event::Unload(self.next.arm));
    }
}
