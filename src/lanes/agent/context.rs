//! The messages that the model sees, and how they start afresh when they grow too long.

use genai::chat::{ChatMessage, ContentPart};

use crate::lanes::images::Image;

const BYTES_PER_TOKEN: usize = 3;
/// How many of the latest tool calls a fresh start lists.
const TRAIL_LENGTH: usize = 40;

pub struct Context {
    pub messages: Vec<ChatMessage>,
    pub images: Vec<Image>,
    task: String,
    /// What the model last wrote for itself.
    notes: String,
    trail: Vec<String>,
    window: usize,
    /// The length in tokens after the first turn of this start, and now.
    length: Option<(usize, usize)>,
}

impl Context {
    pub fn new(images: Vec<Image>, window: u32) -> Self {
        Self {
            messages: Vec::new(),
            images,
            task: String::new(),
            notes: String::new(),
            trail: Vec::new(),
            window: window as usize,
            length: None,
        }
    }

    /// The first message is the task, which every fresh start repeats.
    pub fn tell(&mut self, message: String) {
        if self.messages.is_empty() {
            self.task = message;
            self.start(None);
        } else {
            self.messages.push(ChatMessage::user(message));
        }
    }

    /// Takes the length that the API counted.
    pub fn measure(&mut self, tokens: u32) {
        let (first, now) = self.length.unwrap_or((tokens as usize, 0));
        // Some servers count nothing.
        self.length = Some((first, if tokens == 0 { now } else { tokens as usize }));
    }

    pub fn note_call(&mut self, call: String, result: &str) {
        self.trail.push(call);
        if let Some((_, now)) = &mut self.length {
            *now += result.len() / BYTES_PER_TOKEN;
        }
    }

    /// Leaves room for the notes, and holds off where starting afresh would free too little.
    pub fn is_nearly_full(&self) -> bool {
        self.length
            .is_some_and(|(first, now)| now > self.window / 4 * 3 && now > first + self.window / 4)
    }

    pub fn is_long(&self) -> bool {
        self.length.is_some_and(|(first, now)| now > self.window / 2 && now > first)
    }

    pub fn can_be_shortened(&self) -> bool {
        self.messages.len() > 1
    }

    /// Drops everything but the task, and says what was done so far.
    pub fn start_afresh(&mut self, notes: Option<String>) {
        if let Some(notes) = notes.filter(|notes| !notes.trim().is_empty()) {
            self.notes = notes;
        }
        let latest = self.trail[self.trail.len().saturating_sub(TRAIL_LENGTH)..].join("\n");
        let recap = format!(
            "You have been working on this task, and the conversation was cleared because it grew too \
             long. The files are as you left them, and `git diff` shows what you changed. Carry on.\n\n\
             <your_notes>\n{}\n</your_notes>\n\n<your_latest_calls>\n{latest}\n</your_latest_calls>",
            self.notes
        );
        self.start(Some(recap));
    }

    /// For a model that takes no images.
    pub fn start_without_images(&mut self) {
        self.images.clear();
        self.start(Some(
            "The kickoff's images cannot be shown to you. Do not guess what they show.".to_owned(),
        ));
    }

    fn start(&mut self, addition: Option<String>) {
        let text = [self.task.clone()].into_iter().chain(addition).collect::<Vec<_>>().join("\n\n");
        let images = self.images.iter();
        let images = images
            .map(|image| ContentPart::from_binary_base64(image.media_type(), image.base64(), None));
        let parts: Vec<_> = images.chain([ContentPart::from_text(text)]).collect();
        (self.messages, self.length) = (vec![ChatMessage::user(parts)], None);
    }
}
