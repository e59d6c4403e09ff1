//! Turns two drawings into PNG images of the part in which they differ. A whole sheet would be too small to read.

use resvg::tiny_skia::{Color, Pixmap, Rect, Transform};
use resvg::usvg::{Options, Resolvers, Tree};

/// Lengths in a parsed drawing are in CSS pixels.
const MILLIMETRE: f32 = 96.0 / 25.4;
/// Models are given a larger image scaled down.
const LONGEST_SIDE: f32 = 1500.0;

#[derive(Clone, Copy)]
pub enum Paper {
    Sheet,
    Board,
}

/// `None` for a drawing that is not there, and for both if they look the same.
pub fn around_the_change(drawings: [Option<&[u8]>; 2], paper: Paper) -> Result<[Option<Vec<u8>>; 2], String> {
    let parse = |drawing: Option<&[u8]>| {
        drawing
            .map(|drawing| Tree::from_data(drawing, &Options::default(), &Resolvers::default()))
            .transpose()
            .map_err(|error| error.to_string())
    };
    let trees = [parse(drawings[0])?, parse(drawings[1])?];
    let Some(view) = view_of_the_change(&trees, paper) else { return Ok([None, None]) };
    Ok(trees.map(|tree| paint(Some(&tree?), view, paper)?.encode_png().ok()))
}

fn view_of_the_change(trees: &[Option<Tree>; 2], paper: Paper) -> Option<Rect> {
    let sizes = trees.iter().flatten().map(Tree::size);
    let (width, height) =
        sizes.fold((0f32, 0f32), |(width, height), size| (width.max(size.width()), height.max(size.height())));
    let page = Rect::from_xywh(0.0, 0.0, width, height)?;
    let (before, after) = (paint(trees[0].as_ref(), page, paper)?, paint(trees[1].as_ref(), page, paper)?);
    let (columns, scale) = (before.width() as usize, paper.scale(page));
    let pixels = before.pixels().iter().zip(after.pixels()).enumerate();
    let changed =
        pixels.filter(|(_, (before, after))| before != after).map(|(index, _)| [index % columns, index / columns]);
    let corners = changed
        .map(|point| (point, point))
        .reduce(|(first, last), ([x, y], _)| ([first[0].min(x), first[1].min(y)], [last[0].max(x), last[1].max(y)]))?;
    let [[left, top], [right, bottom]] = [corners.0, corners.1].map(|point| point.map(|pixels| pixels as f32 / scale));
    let margin = paper.margin_in_millimetres() * MILLIMETRE;
    Rect::from_ltrb(left - margin, top - margin, right + margin, bottom + margin)?.intersect(&page)
}

fn paint(tree: Option<&Tree>, view: Rect, paper: Paper) -> Option<Pixmap> {
    let scale = paper.scale(view);
    let mut image = Pixmap::new((view.width() * scale).ceil() as u32, (view.height() * scale).ceil() as u32)?;
    image.fill(paper.colour());
    if let Some(tree) = tree {
        let transform = Transform::from_scale(scale, scale).pre_translate(-view.x(), -view.y());
        resvg::render(tree, transform, &mut image.as_mut());
    }
    Some(image)
}

impl Paper {
    /// KiCad's colours are chosen for these.
    fn colour(self) -> Color {
        match self {
            Self::Sheet => Color::WHITE,
            Self::Board => Color::from_rgba8(0, 16, 35, 255),
        }
    }

    /// Enough to see what the changed parts are connected to.
    fn margin_in_millimetres(self) -> f32 {
        match self {
            Self::Sheet => 35.0,
            Self::Board => 12.0,
        }
    }

    fn scale(self, view: Rect) -> f32 {
        let pixels_per_millimetre = match self {
            Self::Sheet => 12.0,
            Self::Board => 36.0,
        };
        (LONGEST_SIDE / view.width().max(view.height())).min(pixels_per_millimetre / MILLIMETRE)
    }
}
