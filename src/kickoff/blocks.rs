//! Markdown as a flat list of blocks of text.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use crate::text::patterns;

patterns! {
    LABEL = r"^[ *_]*\pL[\pL ']{0,30}[*_]*:[*_]*(\s|$)";
}

/// A heading, paragraph, list item or line of code, with code spans still in their backticks.
pub struct Block {
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heading(HeadingLevel),
    /// Bold text that opens a paragraph, which many people use as a heading.
    Label,
    Prose,
    Item,
}

/// Whether `text` starts like `Problem: …`, which people use as a heading with or without a gap.
pub fn opens_with_label(text: &str) -> bool {
    LABEL.is_match(text)
}

pub fn blocks(markdown: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut current = Block { kind: Kind::Prose, text: String::new() };
    let mut in_code = false;
    let mut begin = |current: &mut Block, kind| {
        let finished = std::mem::replace(current, Block { kind, text: String::new() });
        if !finished.text.trim().is_empty() {
            blocks.push(finished);
        }
    };
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let is_fresh = current.text.is_empty();
        // In `src/**/*.py` or `__init__.py`, what Markdown takes for emphasis is part of the path.
        let is_within_path = || {
            markdown[..range.start].ends_with(['/', '.'])
                || markdown[range.end..].starts_with(['/'])
                || markdown[range.clone()].starts_with("__")
                    && markdown[range.end..].starts_with(".p")
        };
        match event {
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_within_path() => {
                current.text.push_str(&markdown[range.start..range.start + 2]);
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis)
                if markdown[range.clone()].starts_with('*')
                    && markdown[range.clone()].contains(['/', '.']) =>
            {
                current.text.push('*');
            }
            Event::Start(Tag::Heading { level, .. }) => begin(&mut current, Kind::Heading(level)),
            Event::Start(Tag::Item) => begin(&mut current, Kind::Item),
            Event::Start(Tag::Strong) if is_fresh && current.kind == Kind::Prose => {
                current.kind = Kind::Label;
            }
            Event::End(TagEnd::Strong) if current.kind == Kind::Label => {
                begin(&mut current, Kind::Prose);
            }
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(
                TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::Item | TagEnd::CodeBlock,
            ) => {
                in_code = false;
                begin(&mut current, Kind::Prose);
            }
            Event::Text(lines) if in_code => {
                for line in lines.lines() {
                    begin(&mut current, Kind::Item);
                    current.text.push_str(line);
                }
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::Code(code) => current.text.extend(["`", &code, "`"]),
            Event::SoftBreak | Event::HardBreak if opens_with_label(&markdown[range.end..]) => {
                begin(&mut current, Kind::Prose);
            }
            Event::SoftBreak | Event::HardBreak => current.text.push(' '),
            _ => {}
        }
    }
    begin(&mut current, Kind::Prose);
    blocks
}
