//! What is wrong with a user's files: where, why, and what to do.

use std::{
    cell::RefCell,
    collections::HashSet,
    fmt,
    ops::Range,
    path::{Path, PathBuf},
};

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Problem {
    /// The file or folder, or the argument where none was found.
    pub file: PathBuf,
    /// From 1.
    pub line: Option<usize>,
    /// From 1, in characters.
    pub column: Option<usize>,
    pub cause: String,
    pub fix: String,
    pub(crate) snippet: Option<Snippet>,
}

/// One line of a file, and the bytes of it to underline.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Snippet {
    pub text: String,
    pub marked: Range<usize>,
}

impl Problem {
    pub(crate) fn new(file: &Path, cause: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            column: None,
            cause: printable(cause.as_ref()),
            fix: printable(fix.as_ref()),
            snippet: None,
        }
    }

    fn place(&self) -> String {
        let numbers = [self.line, self.column].into_iter().flatten().map(|n| format!(":{n}"));
        printable(&self.file.to_string_lossy()) + &numbers.collect::<String>()
    }
}

/// Messages quote what users wrote, which must not break the line or steer a terminal.
fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(shown).collect()
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} (fix: {})", self.place(), self.cause, self.fix)
    }
}

/// Shown as plain text, one problem a line.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn one(
        file: impl AsRef<Path>,
        line: Option<usize>,
        cause: impl AsRef<str>,
        fix: impl AsRef<str>,
    ) -> Self {
        Self(vec![Problem { line, ..Problem::new(file.as_ref(), cause, fix) }])
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.0.iter()
    }

    /// As if the files in the folder `from` lay in `to`.
    pub(crate) fn moved(self, from: &Path, to: &Path) -> Self {
        let (from, to) = (from.to_string_lossy(), to.to_string_lossy());
        let moved = |text: &str| text.replace(&*from, &to);
        let mut problems = self.renamed(|file| moved(&file.to_string_lossy()).into());
        for problem in &mut problems.0 {
            (problem.cause, problem.fix) = (moved(&problem.cause), moved(&problem.fix));
        }
        problems
    }

    pub(crate) fn renamed(mut self, rename: impl Fn(&Path) -> PathBuf) -> Self {
        self.0.iter_mut().for_each(|problem| problem.file = rename(&problem.file));
        self
    }

    /// `value` if there is no problem.
    pub fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    /// For a terminal: each problem with its line underlined.
    pub fn render(&self, color: bool) -> String {
        let theme =
            if color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler =
            GraphicalReportHandler::new_themed(theme).with_context_lines(0).with_wrap_lines(false);
        let render = |problem| {
            let mut text = String::new();
            match handler.render_report(&mut text, &Shown(problem)) {
                Ok(()) => text,
                Err(fmt::Error) => format!("{problem}\n"),
            }
        };
        self.iter().map(render).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Problems {}

/// Gathers problems from readers that run inside one another.
#[derive(Default)]
pub(crate) struct Sink(RefCell<Vec<Problem>>);

impl Sink {
    pub fn push(&self, problem: Problem) {
        self.0.borrow_mut().push(problem);
    }

    pub fn report(&self, file: &Path, cause: impl AsRef<str>, fix: impl AsRef<str>) {
        self.push(Problem::new(file, cause, fix));
    }

    /// Each problem so far once, with the paths below `from` shortened.
    pub fn take(&self, from: &Path) -> Problems {
        let mut seen = HashSet::new();
        let distinct = self.0.take().into_iter().filter(|one| seen.insert(one.clone()));
        Problems(distinct.map(|one| Problem { file: shortened(&one.file, from), ..one }).collect())
    }
}

/// `path` as someone in the folder `from` would write it.
pub(crate) fn shortened(path: &Path, from: &Path) -> PathBuf {
    path.strip_prefix(from).ok().filter(|rest| *rest != Path::new("")).unwrap_or(path).to_owned()
}

/// A problem as miette draws it. Its source is the one line, under that line's own number.
#[derive(Debug)]
struct Shown<'a>(&'a Problem);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.snippet {
            Some(_) => f.write_str(&self.0.cause),
            None => write!(f, "{}: {}", self.0.place(), self.0.cause),
        }
    }
}

impl std::error::Error for Shown<'_> {}

impl Diagnostic for Shown<'_> {
    fn help<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        Some(Box::new(&self.0.fix))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let marked = self.0.snippet.as_ref()?.marked.clone();
        Some(Box::new(std::iter::once(LabeledSpan::underline(marked))))
    }
}

impl SourceCode for Shown<'_> {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let Problem {
            file, line: Some(line), column: Some(column), snippet: Some(snippet), ..
        } = self.0
        else {
            return Err(MietteError::OutOfBounds);
        };
        Ok(Box::new(MietteSpanContents::new_named(
            printable(&file.to_string_lossy()),
            snippet.text.as_bytes(),
            (0..snippet.text.len()).into(),
            line - 1,
            column - 1,
            1,
        )))
    }
}
