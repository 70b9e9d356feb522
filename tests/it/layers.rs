//! The shape of `src/`: imports point down the layers, and no file imports one that imports it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// A module may import only from the rows below its own. CONTRIBUTING.md says what each is for.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["farm", "tune"],
    &["run"],
    &["report"],
    &["measure"],
    &["ledger", "scan", "device", "unity"],
    &["plan"],
    &["task"],
    &["data", "runtime", "scrape"],
    &["agent", "analysis", "onnx", "assets"],
    &["signature", "document", "workspace"],
    &["wire", "files"],
    &["text", "progress", "clock", "parallel"],
];

/// A path from the crate's root, such as `["ledger", "store"]`.
type Name = Vec<String>;

/// Each module's code, without comments and unit tests.
struct Tree(BTreeMap<Name, String>);

impl Tree {
    fn new(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let not_code = Regex::new(r"//.*|pub\([a-z :]+\)|#\[cfg.*test.*\s*(?s:mod tests \{.*)").unwrap();
        let module = |(file, text): (String, String)| {
            let name = file.trim_end_matches(".rs").split('/').filter(|part| *part != "mod").map(String::from);
            let code = not_code.replace_all(&text, |found: &regex::Captures| match found[0].starts_with("pub") {
                true => "pub",
                false => "",
            });
            (name.collect(), code.into_owned())
        };
        Self(files.into_iter().filter(|(file, _)| file != "lib.rs" && file != "main.rs").map(module).collect())
    }

    fn of_the_crate() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let files = glob::glob(&format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()))).unwrap();
        Self::new(files.map(Result::unwrap).map(|file| {
            let name = file.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
            (name, std::fs::read_to_string(file).unwrap())
        }))
    }

    /// A path as `module` writes it, from the root. `None` for one of another crate.
    fn absolute(&self, module: &Name, path: &[String]) -> Option<Name> {
        let ups = path.iter().take_while(|part| *part == "super").count();
        let (base, rest) = match path[0].as_str() {
            "crate" => (&module[..0], &path[1..]),
            "super" => (&module[..module.len() - ups], &path[ups..]),
            "self" => (&module[..], &path[1..]),
            _ if self.0.contains_key(&[module, &path[..1]].concat()) => (&module[..], path),
            _ => return None,
        };
        Some(base.iter().chain(rest).filter(|part| *part != "self").cloned().collect())
    }

    /// For each file, the files that define what it uses. A `pub use` only passes a name on.
    fn imports(&self) -> BTreeMap<&Name, BTreeSet<Name>> {
        let statement = Regex::new(r"(?m)^\s*(pub )?use ([\w:{},*\s]+);").unwrap();
        let inline = Regex::new(r"\w+(::\w+)+").unwrap();
        let (mut passed_on, mut used) = (BTreeMap::new(), Vec::new());
        for (module, code) in &self.0 {
            let rest = statement.replace_all(code, "");
            let words: BTreeSet<_> = rest.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
            for found in statement.captures_iter(code) {
                for path in expand(&found[2]).iter().filter_map(|path| self.absolute(module, path)) {
                    let name = &path[path.len() - 1..];
                    if found.get(1).is_some() {
                        passed_on.insert([module, name].concat(), path.clone());
                    }
                    if found.get(1).is_none() || words.contains(name[0].as_str()) {
                        used.push((module, path));
                    }
                }
            }
            let paths = inline.find_iter(&rest).flat_map(|found| expand(found.as_str()));
            used.extend(paths.filter_map(|path| Some((module, self.absolute(module, &path)?))));
        }
        let mut imports: BTreeMap<_, BTreeSet<_>> = self.0.keys().map(|module| (module, BTreeSet::new())).collect();
        for (module, mut path) in used {
            let file = loop {
                let depth = (0..=path.len()).rfind(|&depth| self.0.contains_key(&path[..depth])).unwrap_or(0);
                match path.get(..=depth).and_then(|name| passed_on.get(name)) {
                    Some(origin) => path = origin.clone(),
                    None => break path[..depth].to_vec(),
                }
            };
            imports.entry(module).or_default().extend((!file.is_empty() && file != *module).then_some(file));
        }
        imports
    }

    fn faults(&self) -> Vec<String> {
        let row = |name: &Name| {
            let row = LAYERS.iter().position(|row| row.contains(&name[0].as_str()));
            row.unwrap_or_else(|| panic!("`{}` is in no layer", name[0]))
        };
        let (imports, mut faults) = (self.imports(), Vec::new());
        for (&file, others) in &imports {
            for other in others {
                let pair = format!("{} imports {}", file.join("::"), other.join("::"));
                if file[0] != other[0] && (row(other) <= row(file) || (file[0] == "task" && other[0] == "onnx")) {
                    faults.push(format!("{pair}, against the layers"));
                } else if leads_to(&imports, other, file) {
                    faults.push(format!("{pair}, which leads back to it"));
                }
            }
        }
        faults
    }
}

fn leads_to(imports: &BTreeMap<&Name, BTreeSet<Name>>, from: &Name, to: &Name) -> bool {
    let (mut seen, mut next) = (BTreeSet::new(), vec![from]);
    while let Some(file) = next.pop() {
        next.extend(imports[file].iter().filter(|other| seen.insert(*other)));
    }
    seen.contains(to)
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<Name> {
    let (mut paths, mut path, mut groups) = (Vec::new(), Name::new(), vec![0]);
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let words = piece.trim_end_matches(['{', '}', ',']).split("::");
        path.extend(words.filter_map(|word| word.split_whitespace().next()).map(String::from));
        if piece.ends_with('{') {
            groups.push(path.len());
            continue;
        }
        if path.len() > groups[groups.len() - 1] {
            paths.push(path.clone());
        }
        if piece.ends_with('}') {
            groups.pop();
        }
        path.truncate(groups[groups.len() - 1]);
    }
    paths
}

#[test]
fn imports_point_down_the_layers_and_form_no_circle() {
    let tree = Tree::of_the_crate();
    assert!(tree.imports().values().flatten().count() > 1000, "the imports were not found");
    assert_eq!(tree.faults(), [""; 0]);
}

#[test]
fn each_kind_of_fault_is_found() {
    let files = [
        ("task/mod.rs", "use crate::{text::{a, b}, onnx::Graph as G};"),
        ("onnx/mod.rs", "pub(crate) use graph::Graph;"),
        ("onnx/graph.rs", "fn f() { super::edit::g() }"),
        ("onnx/edit.rs", "use super::Graph;"),
        ("text.rs", "// crate::cli::x\n#[cfg(test)]\nmod tests {\n use crate::cli; }"),
        ("clock.rs", "fn f() { crate::cli::main() }"),
        ("cli.rs", ""),
    ];
    assert_eq!(
        Tree::new(files.map(|(file, code)| (file.to_owned(), code.to_owned()))).faults(),
        [
            "clock imports cli, against the layers",
            "onnx::edit imports onnx::graph, which leads back to it",
            "onnx::graph imports onnx::edit, which leads back to it",
            "task imports onnx::graph, against the layers",
        ]
    );
}
