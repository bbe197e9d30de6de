//! A conversation with a model that the user picks.

use anyhow::Result;
use js_sys::Function;
use serde_json::json;
use wasm_bindgen::prelude::*;
use web_sys::File;
use wgquant_model::{Config, Conversation, Ending, Llama, Sampling, Settings, Tokenizer};

use crate::file::Picked;
use crate::{Gpu, explain, tell, to_js};

/// A loaded model, and the turns so far.
#[wasm_bindgen]
pub struct Chat {
    model: Llama,
    tokenizer: Tokenizer,
    conversation: Conversation,
}

#[wasm_bindgen]
impl Gpu {
    /// Loads a model, with K and V in the format `cache`. `progress` gets numbers from 0 to 1.
    pub async fn load(
        &self,
        files: Vec<File>,
        cache: &str,
        progress: Function,
    ) -> Result<Chat, JsError> {
        let load = async {
            let file = Picked::open(files, progress).await?;
            Config::new(&file.header)?;
            let settings =
                Settings { context: None, cache_k: cache.parse()?, cache_v: cache.parse()? };
            Ok(Chat {
                tokenizer: Tokenizer::new(&file.header)?,
                conversation: Conversation::new(&file.header, None)?,
                model: Llama::load(&self.context, &file.header, &file, &settings).await?,
            })
        };
        load.await.map_err(explain)
    }
}

#[wasm_bindgen]
impl Chat {
    /// What the model holds on the GPU.
    pub fn describe(&self) -> String {
        format!("{}, for {} tokens", self.model.memory(), self.model.capacity())
    }

    /// Forgets the turns so far.
    pub fn restart(&mut self) {
        self.conversation.restart();
    }

    /// Answers `question`, and gives `{tokens, speed, full}`.
    /// `each` gets every piece of text, and returns false to stop.
    pub async fn ask(
        &mut self,
        question: &str,
        greedy: bool,
        limit: usize,
        each: Function,
    ) -> Result<JsValue, JsError> {
        let seed = (js_sys::Math::random() * f64::from(u32::MAX)) as u32;
        let sampling = if greedy { Sampling::GREEDY } else { Sampling { seed, ..Sampling::CHAT } };
        let ask = async {
            let prompt = self.tokenizer.encode(&self.conversation.prompt(question)?)?;
            let mut reply = self.model.reply(&self.tokenizer, &prompt, sampling, limit).await?;
            let mut answer = String::new();
            while let Some(piece) = reply.next().await? {
                answer += &piece;
                if tell(&each, &json!(piece)) == JsValue::FALSE {
                    break;
                }
            }
            self.conversation.push(question, &answer);
            let full = reply.ending() == Some(Ending::ContextFull);
            Ok(to_js(
                &json!({"tokens": reply.tokens(), "speed": reply.speed().to_string(), "full": full}),
            ))
        };
        ask.await.map_err(explain)
    }
}
