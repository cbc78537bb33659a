//! Charts as they are read from folders and archives.

mod archive;
mod file;
mod folder;
mod helmignore;
mod index;
mod library;
mod model;
mod summaries;
mod template;
mod values;

pub use file::ChartFile;
pub use index::{Index, Member};
pub use library::Library;
pub use model::{Chart, MissingDependency, Requirement};
pub use template::Template;
pub use values::Values;
