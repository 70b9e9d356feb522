//! A picture that grows downwards. Text is fitted by estimate, so that no machine's fonts decide the layout.

use anyhow::Result;
use plotters::prelude::{
    Circle, Color, FontStyle, IntoDrawingArea, IntoFont, PathElement, Polygon, RGBColor, Rectangle, SVGBackend, Text,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::block::Picture;
use crate::text::escape;

/// Narrow enough to be read when a phone shrinks it.
const WIDTH: i32 = 560;
pub(crate) const LEFT: i32 = 16;
pub(crate) const RIGHT: i32 = WIDTH - LEFT;
/// The height of a line of text.
pub(crate) const LINE: i32 = 18;
const FONT: i32 = 13;
/// plotters divides a font's size by this.
const FONT_SCALE: f64 = 1.24;
/// A longer text loses its middle, since names often differ only at their ends.
const LONGEST: usize = 240;

pub(crate) const PAPER: RGBColor = RGBColor(255, 255, 255);
pub(crate) const TRACK: RGBColor = RGBColor(244, 246, 248);
pub(crate) const GRID: RGBColor = RGBColor(214, 219, 225);
pub(crate) const BAND: RGBColor = RGBColor(196, 205, 216);
pub(crate) const MUTED: RGBColor = RGBColor(84, 93, 104);
pub(crate) const INK: RGBColor = RGBColor(28, 33, 40);
pub(crate) const BLUE: RGBColor = RGBColor(0, 98, 163);
pub(crate) const ORANGE: RGBColor = RGBColor(190, 78, 0);

pub(crate) type Point = (i32, i32);

#[derive(Clone, Copy)]
pub(crate) enum Marker {
    Dot,
    Ring,
    Diamond,
    Triangle,
}

enum Shape {
    Path(Vec<Point>, u32),
    Fill([Point; 2]),
    Polygon(Vec<Point>),
    Disc(Point, i32),
    Text(String, Point, HPos, FontStyle),
}

pub(crate) struct Canvas {
    shapes: Vec<(Shape, RGBColor)>,
    /// Where the next thing goes.
    pub y: i32,
}

/// No less than the width of `text` in the widest common sans-serif font.
pub(crate) fn width(text: &str) -> i32 {
    let hundredths = |character| match character {
        ' ' | '.' | ',' | ':' | ';' | '|' | '\'' | 'i' | 'j' | 'l' => 34,
        '(' | ')' | '[' | ']' | '-' | '/' | 'f' | 'r' | 't' => 42,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 100,
        'a'..='z' | '0'..='9' | '_' | '–' | 'µ' => 64,
        '!'..='~' | '×' | '±' => 84,
        _ => 130,
    };
    text.chars().map(hundredths).sum::<i32>() * FONT / 100 + 1
}

fn lines(text: &str, room: i32) -> Vec<String> {
    let mut characters: Vec<char> = escape::plain(text).chars().collect();
    if characters.len() > LONGEST {
        characters.splice(LONGEST / 2..characters.len() - LONGEST / 2, ['…']);
    }
    let (mut lines, mut line) = (Vec::new(), String::new());
    for character in characters {
        // XML has no way to write these two.
        line.push(if matches!(character, '\u{fffe}' | '\u{ffff}') { '\u{fffd}' } else { character });
        if width(&line) > room {
            let last = line.char_indices().last().map_or(0, |(at, _)| at);
            let rest = line.split_off(line.rfind(' ').map_or(last, |space| space + 1));
            lines.push(std::mem::replace(&mut line, rest));
        }
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

impl Canvas {
    pub(crate) fn new(title: &str, subtitle: &str) -> Self {
        let mut canvas = Self { shapes: Vec::new(), y: 12 };
        // Bold letters are up to a fifth wider.
        canvas.flow(lines(title, (RIGHT - LEFT) * 5 / 6), INK, FontStyle::Bold);
        canvas.note(subtitle);
        canvas.y += 8;
        canvas
    }

    fn flow(&mut self, lines: Vec<String>, colour: RGBColor, style: FontStyle) {
        for line in lines {
            self.shapes.push((Shape::Text(line, (LEFT, self.y + LINE / 2), HPos::Left, style), colour));
            self.y += LINE;
        }
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.flow(lines(text, RIGHT - LEFT), MUTED, FontStyle::Normal);
    }

    /// A name with its figures: on one line where both fit.
    pub(crate) fn caption(&mut self, name: &str, figures: &str) {
        let (name, figures) = (lines(name, RIGHT - LEFT), lines(figures, RIGHT - LEFT));
        let together = match (name.last(), &figures[..]) {
            (Some(name), [figures]) => width(name) + LINE + width(figures) <= RIGHT - LEFT,
            _ => false,
        };
        self.flow(name, INK, FontStyle::Normal);
        if together {
            self.label(&figures[0], (RIGHT, self.y - LINE / 2), HPos::Right, MUTED);
        } else {
            self.flow(figures, MUTED, FontStyle::Normal);
        }
    }

    /// Short text that is not a user's, centred on the height of `at`.
    pub(crate) fn label(&mut self, text: &str, at: Point, anchor: HPos, colour: RGBColor) {
        self.shapes.push((Shape::Text(text.to_owned(), at, anchor, FontStyle::Normal), colour));
    }

    pub(crate) fn path(&mut self, points: impl Into<Vec<Point>>, thickness: u32, colour: RGBColor) {
        self.shapes.push((Shape::Path(points.into(), thickness), colour));
    }

    pub(crate) fn fill(&mut self, top_left: Point, bottom_right: Point, colour: RGBColor) {
        self.shapes.push((Shape::Fill([top_left, bottom_right]), colour));
    }

    pub(crate) fn disc(&mut self, at: Point, radius: i32, colour: RGBColor) {
        self.shapes.push((Shape::Disc(at, radius), colour));
    }

    pub(crate) fn marker(&mut self, marker: Marker, (x, y): Point, colour: RGBColor) {
        let corners = match marker {
            Marker::Dot => return self.disc((x, y), 4, colour),
            Marker::Ring => {
                self.disc((x, y), 5, colour);
                return self.disc((x, y), 3, PAPER);
            }
            Marker::Diamond => vec![(x - 6, y), (x, y - 6), (x + 6, y), (x, y + 6)],
            Marker::Triangle => vec![(x - 6, y + 5), (x, y - 6), (x + 6, y + 5)],
        };
        self.shapes.push((Shape::Polygon(corners), colour));
    }

    /// A level interval, with a cap at each end.
    pub(crate) fn whiskers(&mut self, (from, to): (i32, i32), y: i32, colour: RGBColor) {
        self.path([(from, y), (to, y)], 2, colour);
        for x in [from, to] {
            self.path([(x, y - 6), (x, y + 6)], 2, colour);
        }
    }

    pub(crate) fn svg(self) -> Result<String> {
        let (mut svg, height) = (String::new(), self.y + 12);
        {
            let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
            area.fill(&PAPER)?;
            for (shape, colour) in self.shapes {
                match shape {
                    Shape::Path(points, thickness) => {
                        area.draw(&PathElement::new(points, colour.stroke_width(thickness)))
                    }
                    Shape::Fill(corners) => area.draw(&Rectangle::new(corners, colour.filled())),
                    Shape::Polygon(corners) => area.draw(&Polygon::new(corners, colour.filled())),
                    Shape::Disc(at, radius) => area.draw(&Circle::new(at, radius, colour.filled())),
                    Shape::Text(text, at, anchor, style) => {
                        let font = ("sans-serif", f64::from(FONT) * FONT_SCALE).into_font().style(style);
                        area.draw(&Text::new(text, at, font.color(&colour).pos(Pos::new(anchor, VPos::Center))))
                    }
                }?;
            }
            area.present()?;
        }
        Ok(svg)
    }

    pub(crate) fn picture(self, name: &'static str, alt: String) -> Result<Option<Picture>> {
        Ok(Some(Picture { name, alt, svg: self.svg()? }))
    }
}
