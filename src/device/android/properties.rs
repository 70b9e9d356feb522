//! What a phone says it is, from `getprop`, and which of its cores are big or little.

use std::collections::HashMap;

use crate::wire::Phone;

pub struct Properties(HashMap<String, String>);

impl Properties {
    pub fn parse(text: &str) -> Self {
        let property = |line: &str| {
            let (name, value) = line.trim().strip_prefix('[')?.strip_suffix(']')?.split_once("]: [")?;
            (!value.trim().is_empty()).then(|| (name.to_owned(), value.trim().to_owned()))
        };
        Self(text.lines().filter_map(property).collect())
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.0.get(*name)).map(String::as_str)
    }

    /// It goes into entries, so it holds nothing that tells one phone from another of its kind.
    pub fn phone(&self) -> Phone {
        let text = |names: &[&str]| self.first(names).map(String::from);
        let (maker, model) = (
            self.first(&["ro.product.manufacturer"]).unwrap_or_default(),
            self.first(&["ro.product.model"]).unwrap_or("unknown model"),
        );
        let says_maker = model.to_lowercase().starts_with(&maker.to_lowercase());
        Phone {
            model: if says_maker { model.to_owned() } else { format!("{maker} {model}") },
            chip: text(&["ro.soc.model", "ro.hardware.chipname", "ro.board.platform", "ro.hardware"]),
            build: text(&["ro.build.fingerprint", "ro.build.display.id"]),
            android: text(&["ro.build.version.release"]),
            abi: text(&["ro.product.cpu.abi"]).unwrap_or_else(|| "unknown".into()),
            pinned: None,
            fixed_performance: false,
        }
    }

    pub(crate) fn is_emulator(&self) -> bool {
        let has = |name, words: &[&str]| {
            self.first(&[name]).is_some_and(|value| words.iter().any(|word| value.to_lowercase().contains(word)))
        };
        has("ro.kernel.qemu", &["1"])
            || has("ro.boot.qemu", &["1"])
            || has("ro.hardware", &["goldfish", "ranchu", "cutf", "vbox"])
            || has("ro.build.characteristics", &["emulator"])
            || has("ro.product.model", &["sdk_gphone", "emulator", "android sdk"])
    }
}

/// Prints each core's number and its capacity or top frequency, whichever the kernel has.
pub(crate) const CORES_COMMAND: &str = r#"cd /sys/devices/system/cpu && for c in cpu[0-9]*; do echo "${c#cpu} $(cat $c/cpu_capacity 2>/dev/null || cat $c/cpufreq/cpuinfo_max_freq 2>/dev/null)"; done"#;

/// The little cores, which are the slowest kind, and the big ones, which are all others. Where
/// they cannot be told apart, both are all of them.
pub fn little_and_big(text: &str) -> (Vec<u32>, Vec<u32>) {
    let core = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.parse::<u32>().ok()?, words.next().and_then(|speed| speed.parse::<u64>().ok())))
    };
    let mut cores: Vec<_> = text.lines().filter_map(core).collect();
    cores.sort_unstable();
    // A core that is switched off tells no speed.
    if cores.iter().any(|(_, speed)| speed.is_some()) {
        cores.retain(|(_, speed)| speed.is_some());
    }
    let slowest = cores.iter().map(|&(_, speed)| speed).min().flatten();
    let numbers = |little: bool| {
        cores.iter().filter(|(_, speed)| (*speed == slowest) == little).map(|&(number, _)| number).collect::<Vec<_>>()
    };
    let (little, big) = (numbers(true), numbers(false));
    (little.clone(), if big.is_empty() { little } else { big })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_cluster_counts_as_big() {
        assert_eq!(little_and_big("0 160\n1 160\n10 1024\n2 498\n3 \n"), (vec![0, 1], vec![2, 10]));
        assert_eq!(little_and_big("0 \n1 \n"), (vec![0, 1], vec![0, 1]));
    }
}
