//! A conversation, laid out by the model's own chat template.

use anyhow::{Context as _, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, context};
use wgquant::gguf::{Header, Value};

/// The most instructions that a template may run, so that a faulty one cannot hang.
const FUEL: u64 = 10_000_000;

/// The turns so far, and the template that makes a prompt of them.
pub struct Conversation {
    environment: Environment<'static>,
    system: Option<minijinja::Value>,
    turns: Vec<minijinja::Value>,
}

impl Conversation {
    /// An empty conversation, or one that opens with a `system` message.
    pub fn new(header: &Header, system: Option<&str>) -> Result<Self> {
        let template = header
            .optional("tokenizer.chat_template", Value::as_str)?
            .context("the model has no chat template, so it can only continue raw text")?;
        let mut environment = Environment::new();
        // Templates are written for the Python Jinja of the transformers library.
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.set_fuel(Some(FUEL));
        let names = header.require("tokenizer.ggml.tokens", Value::as_strings)?;
        for token in ["bos_token", "eos_token"] {
            let id = header.optional(&format!("tokenizer.ggml.{token}_id"), Value::as_int)?;
            let name = id.and_then(|id| names.bytes(id)).unwrap_or_default();
            environment.add_global(token, String::from_utf8_lossy(name).into_owned());
        }
        environment
            .add_template_owned("chat", template.to_owned())
            .context("the model's chat template is not valid")?;
        let system = system.map(|text| message("system", text));
        Ok(Self { environment, system, turns: Vec::new() })
    }

    /// The prompt for the model's answer, if the user says `question` next.
    pub fn prompt(&self, question: &str) -> Result<String> {
        let messages = [self.system.as_slice(), &self.turns, &[message("user", question)]].concat();
        let template = self.environment.get_template("chat")?;
        let prompt = template.render(context! { messages, add_generation_prompt => true });
        prompt.context("the model's chat template failed")
    }

    /// Adds a finished turn.
    pub fn push(&mut self, question: &str, answer: &str) {
        self.turns.extend([message("user", question), message("assistant", answer)]);
    }

    /// Forgets every turn, and keeps the system message.
    pub fn restart(&mut self) {
        self.turns.clear();
    }
}

fn message(role: &str, content: &str) -> minijinja::Value {
    context! { role, content }
}
