//! Finds names that the hidden tests take from the solution, and that nothing gives to the agent.
//!
//! It reads declarations with patterns, not parsers, and stays silent when it is unsure.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt, io,
    sync::LazyLock,
};

use proofmark_project::Task;
use proofmark_record::{Contents, Entry, Hash, RelPath};
use regex::Regex;
use serde::Serialize;

/// Larger files are data, not code.
const MAX_FILE_BYTES: u64 = 1 << 20;
const BATCH: usize = 256;
/// A test may well call these on a value of the standard library's.
const COMMON_MEMBERS: &str = "add append args clear clone close contains copy count data default done end extend \
    filter find first flush format from get has id index insert into is_empty items iter join key keys last len \
    length map message name new next open pop push read remove replace reverse set size sort split start text \
    then to_string toString update value values write Error Len String";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct UngivenName {
    pub name: String,
    /// A hidden file that uses it.
    pub test: String,
}

impl fmt::Display for UngivenName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, test } = self;
        write!(f, "hidden/{test} uses `{name}`, which neither the spec nor the workspace gives")
    }
}

struct Syntax {
    /// Comments and strings.
    prose: Regex,
    /// What another file can name.
    items: Regex,
    /// Methods and fields, which another file reaches with a dot.
    members: Regex,
    /// Whatever a file declares for itself.
    own: Regex,
    /// What a file takes from elsewhere, which may lie in a string.
    imports: Regex,
}

impl Syntax {
    fn new([prose, items, members, own, imports]: [&str; 5]) -> Self {
        let regex = |text| Regex::new(&format!("(?m){text}")).expect("a valid pattern");
        let (prose, items, members) = (regex(prose), regex(items), regex(members));
        Self { prose, items, members, own: regex(own), imports: regex(imports) }
    }

    fn of(path: &RelPath) -> Option<&'static Self> {
        static PYTHON: LazyLock<Syntax> = LazyLock::new(|| {
            Syntax::new([
                r#"#.*|(?s:""".*?"""|'''.*?''')|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#,
                r"^(?:async def|def|class) +(\w+)|^(\w+) *(?::.*)?=[^=]",
                r"^[ \t]+(?:async )?def +(\w+) *\(\s*(?:self|cls)\b|\bself\.(\w+) *=[^=]",
                r"\b(?:def|class|for|as|lambda) +(\w+)|^[ \t]*(?:self\.)?(\w+) *(?::.*)?=[^=]",
                r"^[ \t]*(?:from|import) +([\w.]+)",
            ])
        });
        static SCRIPT: LazyLock<Syntax> = LazyLock::new(|| {
            Syntax::new([
                r#"//.*|(?s:/\*.*?\*/|`.*?`)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#,
                r"^(?:export +)?(?:async +)?(?:function\*?|class|const|let|var|enum) +(\w+)",
                r"^[ \t]+(?:(?:static|async|get|set) +)*(\w+)\([^()\n]*\).*\{|\bthis\.(\w+) *=[^=]",
                r"\b(?:function\*?|class|const|let|var) +(\w+)|(\w+)\)? *=>",
                r#"(?:\bfrom +|\brequire\(|\bimport\()["']((?:\.|@/)[^"'\n]*)"#,
            ])
        });
        static RUST: LazyLock<Syntax> = LazyLock::new(|| {
            Syntax::new([
                r#"//.*|(?s:/\*.*?\*/)|'(?:\\.|[^'\\\n])'|"(?:\\(?s:.)|[^"\\])*""#,
                r"^pub +(?:(?:async|const|unsafe) +)*(?:fn|struct|enum|trait|type|const|static|mod) +(\w+)|^macro_rules! *(\w+)|^[ \t]+([A-Z]\w*)(?:,$| \{)",
                r"^[ \t]+pub +(?:(?:async|const|unsafe) +)*(?:fn +(\w+)|(\w+):)",
                r"\b(?:fn|struct|enum|trait|type|const|static|mod|let(?: mut)?|for) +(\w+)|macro_rules! *(\w+)",
                r"^[ \t]*use +([\w:]+)",
            ])
        });
        static GO: LazyLock<Syntax> = LazyLock::new(|| {
            Syntax::new([
                r#"//.*|(?s:/\*.*?\*/|`.*?`)|'(?:\\.|[^'\\\n])'|"(?:\\.|[^"\\\n])*""#,
                r"^(?:func|type|var|const) +([A-Z]\w*)",
                r"^func \([^()]*\) +(\w+)",
                r"\b(?:func|type|var|const) +(\w+)|^func \([^()]*\) +(\w+)|^\t+(\w+) +[\w\[*]",
                r"^package +(\w+)",
            ])
        });
        Some(match path.as_path().extension()?.to_str()? {
            "py" => &PYTHON,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => &SCRIPT,
            "rs" => &RUST,
            "go" => &GO,
            _ => return None,
        })
    }
}

/// What the solution declares.
#[derive(Default)]
struct Declared {
    items: HashSet<String>,
    members: HashSet<String>,
    modules: HashSet<String>,
}

impl Declared {
    fn add(&mut self, path: &RelPath, text: &str) {
        let Some(syntax) = Syntax::of(path) else { return };
        let code = syntax.prose.replace_all(text, "\"\"");
        self.items.extend(captured(&syntax.items, &code).map(str::to_owned));
        let is_telling = |name: &&str| {
            !name.starts_with("__")
                && !COMMON_MEMBERS.split_whitespace().any(|common| common == *name)
        };
        self.members.extend(captured(&syntax.members, &code).filter(is_telling).map(str::to_owned));
        self.modules
            .extend(path.as_path().file_stem().and_then(|stem| stem.to_str()).map(str::to_owned));
    }

    /// Those that the test uses, and the names that it declares for itself.
    fn used_by(&self, path: &RelPath, text: &str) -> (BTreeSet<String>, BTreeSet<String>) {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(\.|::)?(\w+)").expect("a valid pattern"));
        let Some(syntax) = Syntax::of(path) else { return Default::default() };
        let code = syntax.prose.replace_all(text, "\"\"");
        let names = NAME.captures_iter(&code).filter_map(|found| {
            let name = &found[2];
            let is_member = found.get(1).is_some() && self.members.contains(name);
            (is_member || self.items.contains(name)).then(|| name.to_owned())
        });
        let modules = captured(&syntax.imports, text).flat_map(|path| path.split(['/', '.', ':']));
        let modules = modules.filter(|name| self.modules.contains(*name)).map(str::to_owned);
        (names.chain(modules).collect(), captured(&syntax.own, &code).map(str::to_owned).collect())
    }
}

fn captured<'a>(regex: &'a Regex, code: &'a str) -> impl Iterator<Item = &'a str> {
    regex
        .captures_iter(code)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

/// Sorted by name.
pub async fn ungiven_names(task: &Task, contents: &dyn Contents) -> io::Result<Vec<UngivenName>> {
    let mut declared = Declared::default();
    let solved = task.solution.iter().flat_map(|solution| solution.iter());
    let solved = solved.filter_map(|(path, entry)| Some((path, entry?)));
    read(solved, contents, |path, text| declared.add(path, text)).await?;

    let (mut used, mut own) = (BTreeMap::new(), BTreeSet::new());
    read(task.hidden_files.iter(), contents, |path, text| {
        let (names, declares) = declared.used_by(path, text);
        used.extend(names.into_iter().map(|name| (name, path.to_string())));
        own.extend(declares);
    })
    .await?;
    used.retain(|name, _| !own.contains(name));

    forget(&mut used, &task.spec);
    if !used.is_empty() {
        let readable = || task.workspace.iter().filter(|(path, _)| !task.unreadable.matches(path));
        readable().for_each(|(path, _)| forget(&mut used, &path.to_string()));
        read(readable(), contents, |_, text| forget(&mut used, text)).await?;
    }
    Ok(used.into_iter().map(|(name, test)| UngivenName { name, test }).collect())
}

/// Drops the names that `text` gives. A module's name may have a `-` in it.
fn forget(names: &mut BTreeMap<String, String>, text: &str) {
    for words in text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')) {
        words.split('-').chain([words]).for_each(|word| drop(names.remove(word)));
    }
}

async fn read<'a>(
    entries: impl Iterator<Item = (&'a RelPath, &'a Entry)>,
    contents: &dyn Contents,
    mut visit: impl FnMut(&RelPath, &str),
) -> io::Result<()> {
    let small = entries.filter(|(_, entry)| entry.size() <= MAX_FILE_BYTES);
    let files: Vec<(&RelPath, Hash)> =
        small.filter_map(|(path, entry)| Some((path, entry.hash()?))).collect();
    for batch in files.chunks(BATCH) {
        let hashes: Vec<Hash> = batch.iter().map(|(_, hash)| *hash).collect();
        let blobs = contents.fetch(&hashes).await?;
        for (path, hash) in batch {
            let text = String::from_utf8_lossy(&blobs[hash]);
            visit(path, &text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        }
    }
    Ok(())
}
