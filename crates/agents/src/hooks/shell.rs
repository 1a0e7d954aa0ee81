//! Finds the commands that a shell script would run, through wrappers, nested shells, pipes and substitutions.
//! Text that is only data, such as a commit message or a here-document for `cat`, yields none.

use std::collections::HashMap;

use tree_sitter::{Node, Parser};

/// Stands in a word for a part whose value is known only when the script runs.
pub const UNKNOWN: char = '\u{fffd}';

const MAX_NESTED_SHELLS: usize = 8;
const MAX_DEPTH: usize = 200;
const MAX_TEXT: usize = 1 << 20;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];
const CURRENT_BRANCH: [&str; 3] = [
    "git branch --show-current",
    "git rev-parse --abbrev-ref HEAD",
    "git symbolic-ref --short HEAD",
];

/// Programs that run the rest of their arguments: the name, its options that take a value, and its own operands.
const WRAPPERS: &[(&str, &[&str], usize)] = &[
    ("env", &["-u", "--unset", "-C", "--chdir"], 0),
    ("sudo", &["-u", "-g", "-C", "-D", "-p"], 0),
    ("doas", &["-u"], 0),
    ("command", &[], 0),
    ("builtin", &[], 0),
    ("exec", &["-a"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("time", &["-f", "-o"], 0),
    ("nice", &["-n"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("timeout", &["-s", "-k", "--signal", "--kill-after"], 1),
    ("flock", &["-w", "-E"], 1),
    ("xargs", &["-I", "-n", "-P", "-d", "-a", "-L", "-s", "-E"], 0),
    ("watch", &["-n"], 0),
    ("busybox", &[], 0),
    ("npx", &["-p", "--package"], 0),
    ("bunx", &[], 0),
    ("uvx", &["--from", "--with"], 0),
];

/// Pairs of words that do the same, such as `uv run`.
const RUNNERS: [&str; 11] = [
    "uv run",
    "poetry run",
    "pipx run",
    "bundle exec",
    "npm exec",
    "pnpm exec",
    "pnpm dlx",
    "yarn exec",
    "yarn dlx",
    "python -m",
    "python3 -m",
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command {
    /// The program's name, without its directory, then its arguments. Empty for a redirection alone.
    pub words: Vec<String>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// A here-document, here-string or piped `echo`.
    pub input: Option<String>,
}

impl Command {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.arguments()
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-'))
    }

    /// Whether a long option, or a short one even in a cluster, is given.
    pub fn has_option(&self, short: char, long: &str) -> bool {
        let options = self
            .arguments()
            .iter()
            .take_while(|word| *word != "--")
            .filter_map(|word| word.strip_prefix('-'));
        options.into_iter().any(|option| {
            option
                .strip_prefix('-')
                .map_or_else(|| option.contains(short), |name| name.split('=').next() == Some(long))
        })
    }
}

type Outcome = Result<(), &'static str>;

#[derive(Default)]
struct Walker {
    commands: Vec<Command>,
    variables: HashMap<String, String>,
    shells: usize,
    read: usize,
}

pub fn parse(script: &str) -> Result<Vec<Command>, &'static str> {
    let mut walker = Walker::default();
    walker.script(script).map(|()| walker.commands)
}

fn children<'a>(node: Node<'a>) -> Vec<Node<'a>> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'a>(node: Node<'a>, name: &str) -> Vec<Node<'a>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

impl Walker {
    fn script(&mut self, source: &str) -> Outcome {
        (self.shells, self.read) = (self.shells + 1, self.read + source.len());
        if self.shells > MAX_NESTED_SHELLS || self.read > MAX_TEXT {
            return Err("it is too long or nests too many shells");
        }
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .map_err(|_| "the parser did not start")?;
        let tree = parser.parse(source, None).ok_or("the parser gave up")?;
        self.walk(tree.root_node(), source, 0)?;
        // Where the grammar lost its way, every line counts as a command, even one that bash would take for data.
        if tree.root_node().has_error() {
            for piece in source.split(['\n', ';', '|', '&', '(', ')', '`']) {
                let words = piece
                    .split_whitespace()
                    .map(|word| word.trim_matches(['"', '\'']).to_owned());
                let words = words.skip_while(|word| ["then", "do", "else", "if", "{", "!"].contains(&word.as_str()));
                self.add(Command {
                    words: words.collect(),
                    ..Command::default()
                })?;
            }
        }
        self.shells -= 1;
        Ok(())
    }

    fn walk(&mut self, node: Node<'_>, source: &str, depth: usize) -> Outcome {
        if depth > MAX_DEPTH {
            return Err("it nests too deeply");
        }
        // Substitutions run before the command that holds them.
        children(node)
            .into_iter()
            .try_for_each(|child| self.walk(child, source, depth + 1))?;
        match node.kind() {
            "variable_assignment" => {
                if let (Some(name), Some(value)) = (node.child_by_field_name("name"), node.child_by_field_name("value"))
                {
                    self.variables
                        .insert(source[name.byte_range()].to_owned(), self.word(value, source));
                }
            }
            "command" => return self.add(self.command(node, source)),
            "file_redirect" => {
                let target = fields(node, "destination")
                    .first()
                    .map(|target| self.word(*target, source));
                let operator = source[node.byte_range()].trim_start_matches(|c: char| c.is_ascii_digit());
                let target: Vec<String> = target
                    .into_iter()
                    .filter(|_| !operator.starts_with(">&") && !operator.starts_with("<&"))
                    .collect();
                let (reads, writes) = if operator.starts_with('<') {
                    (target, Vec::new())
                } else {
                    (Vec::new(), target)
                };
                self.commands.push(Command {
                    reads,
                    writes,
                    ..Command::default()
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn command(&self, node: Node<'_>, source: &str) -> Command {
        let outer = node.parent().filter(|parent| parent.kind() == "redirected_statement");
        let redirects: Vec<Node<'_>> = children(node)
            .into_iter()
            .chain(outer.into_iter().flat_map(children))
            .collect();
        // The grammar gives the words after a redirection to it rather than to the command.
        let trailing = redirects
            .iter()
            .filter(|it| it.kind() == "file_redirect")
            .flat_map(|it| fields(*it, "destination").into_iter().skip(1));
        let mut words = Vec::new();
        for part in fields(node, "name")
            .into_iter()
            .chain(fields(node, "argument"))
            .chain(trailing)
        {
            let word = self.word(part, source);
            match source[part.byte_range()].starts_with('$') && !source[part.byte_range()].starts_with("$'") {
                true => words.extend(word.split_whitespace().map(str::to_owned)),
                false => words.push(word),
            }
        }
        let input = redirects
            .iter()
            .find_map(|redirect| self.text_given(*redirect, source))
            .or_else(|| self.piped_text(node, source));
        Command {
            words,
            input,
            ..Command::default()
        }
    }

    fn text_given(&self, redirect: Node<'_>, source: &str) -> Option<String> {
        match redirect.kind() {
            "heredoc_redirect" => children(redirect)
                .into_iter()
                .find(|child| child.kind() == "heredoc_body")
                .map(|body| source[body.byte_range()].to_owned()),
            "herestring_redirect" => children(redirect).pop().map(|text| self.word(text, source)),
            _ => None,
        }
    }

    /// What `echo`, `printf` or a here-document sends down the pipe to this command.
    fn piped_text(&self, node: Node<'_>, source: &str) -> Option<String> {
        let pipeline = node.parent().filter(|parent| parent.kind() == "pipeline")?;
        let Some(before) = node.prev_named_sibling() else {
            return self.text_given(pipeline.parent()?, source);
        };
        let name = self.word(before.child_by_field_name("name")?, source);
        let words: Vec<String> = fields(before, "argument")
            .into_iter()
            .map(|word| self.word(word, source))
            .filter(|word| !matches!(word.as_str(), "-e" | "-n"))
            .collect();
        matches!(name.as_str(), "echo" | "printf").then(|| words.join(" ").replace("\\n", "\n"))
    }

    /// A word with its quotes removed and what is known of its expansions filled in.
    fn word(&self, node: Node<'_>, source: &str) -> String {
        let text = &source[node.byte_range()];
        let inner = |open: usize| text.get(open..text.len().saturating_sub(1)).unwrap_or_default();
        let word = match node.kind() {
            "word" | "number" => unescape(text, |_| true),
            "raw_string" => inner(1).to_owned(),
            "ansi_c_string" => inner(2).replace("\\n", "\n"),
            "string" => {
                let quoted = |text: &str| unescape(text, |c| "\"\\$`\n".contains(c));
                let (mut word, mut done) = (String::new(), node.start_byte() + 1);
                for part in children(node)
                    .into_iter()
                    .filter(|part| part.kind() != "string_content")
                {
                    let spaces = source[part.byte_range()].len() - source[part.byte_range()].trim_start().len();
                    word += &(quoted(source.get(done..part.start_byte() + spaces).unwrap_or_default())
                        + &self.word(part, source));
                    done = part.end_byte();
                }
                word + &quoted(source.get(done..node.end_byte().saturating_sub(1)).unwrap_or_default())
            }
            "concatenation" | "command_name" => {
                children(node).into_iter().map(|part| self.word(part, source)).collect()
            }
            "simple_expansion" | "expansion" => match text.trim().trim_matches(['$', '{', '}']) {
                "HOME" => "~".to_owned(),
                "PWD" => ".".to_owned(),
                name => self.variables.get(name).cloned().unwrap_or_else(|| UNKNOWN.into()),
            },
            "command_substitution" if CURRENT_BRANCH.contains(&text.trim_matches(['$', '(', ')', '`', ' '])) => {
                "HEAD".to_owned()
            }
            _ => UNKNOWN.into(),
        };
        // Variables that double one another must not fill the supervisor's memory.
        if word.len() > MAX_TEXT / 16 && word.len() > text.len() {
            UNKNOWN.into()
        } else {
            word
        }
    }

    fn add(&mut self, mut command: Command) -> Outcome {
        self.read += command.words.iter().map(String::len).sum::<usize>() / 8;
        if self.read > MAX_TEXT {
            return Err("it is too long");
        }
        unwrap(&mut command.words);
        let arguments = command.arguments();
        let nested = match command.program() {
            "eval" => Some(arguments.join(" ")),
            shell if SHELLS.contains(&shell) || shell == "su" => {
                let flag = arguments
                    .iter()
                    .position(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'));
                flag.map_or(command.input.clone(), |flag| {
                    arguments[flag..].iter().find(|word| !word.starts_with('-')).cloned()
                })
            }
            _ => None,
        };
        let found = arguments
            .iter()
            .position(|word| command.program() == "find" && word.starts_with("-exec"));
        let found: Option<Vec<String>> = found.map(|flag| {
            arguments[flag + 1..]
                .iter()
                .take_while(|word| !matches!(word.as_str(), ";" | "+"))
                .cloned()
                .collect()
        });
        self.commands.push(command);
        found.map_or(Ok(()), |words| {
            self.add(Command {
                words,
                ..Command::default()
            })
        })?;
        nested.map_or(Ok(()), |script| self.script(&script))
    }
}

fn unescape(text: &str, escapable: impl Fn(char) -> bool) -> String {
    let (mut out, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && escapable(*next)) {
            Some('\n') => {}
            escaped => out.push(escaped.unwrap_or(c)),
        }
    }
    out
}

/// Takes wrappers off the front until the program that does the work is first.
fn unwrap(words: &mut Vec<String>) {
    while let Some(first) = words.first_mut() {
        // `npx vercel@latest` and `./node_modules/.bin/vercel` are both vercel.
        *first = first
            .rsplit('/')
            .next()
            .and_then(|name| name.split('@').next())
            .unwrap_or_default()
            .to_owned();
        let is_runner = words
            .get(..2)
            .is_some_and(|pair| RUNNERS.contains(&pair.join(" ").as_str()));
        let asks_only = words[0] == "command" && words.get(1).is_some_and(|option| option.eq_ignore_ascii_case("-v"));
        let (mut taken, valued, mut operands) = match WRAPPERS.iter().find(|(name, ..)| *name == words[0]) {
            Some((_, valued, operands)) if !asks_only => (1, *valued, *operands),
            _ if is_runner => (2, &["--with", "--package"][..], 0),
            _ => return,
        };
        while let Some(word) = words.get(taken) {
            match word.as_str() {
                "-S" | "-c" if ["env", "flock", "npx"].contains(&words[0].as_str()) => {
                    *words = ["eval".to_owned()]
                        .into_iter()
                        .chain(words.drain(taken + 1..))
                        .collect();
                    return;
                }
                option if valued.contains(&option) => taken += 1,
                option if option.starts_with('-') || option.contains('=') => {}
                _ if operands > 0 => operands -= 1,
                _ => break,
            }
            taken += 1;
        }
        words.drain(..taken.min(words.len()));
    }
}
