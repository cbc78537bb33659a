//! A chart's objects as far as they are known offline, for the checks and for preflight.

use super::chart::Charts;
use super::loaded::Loaded;
use super::object::Object;
use super::review::extent;
use super::sketch::Sketch;
use crate::migrate::Context;
use crate::migrate::{self, Outcome, Subject};
use crate::model::{DataPath, Unknowns};
use crate::render::Bundle;
use crate::render::bundle::{self, Origin};
use crate::repository::Topics;

pub fn bundle(cx: &Context, charts: &Charts, at: usize, topics: Topics) -> Bundle {
    let chart = Loaded::new(cx, charts, at);
    let settings = cx.config.settings(&chart.chart.defaults());
    let mut objects = Vec::new();
    for traced in chart.traced(cx) {
        let path = &traced.template.file.path;
        for object in traced.outline.documents().map(|root| Object::new(root, &cx.config.catalog)) {
            let sketch = Sketch::new(&object, &|_| true, chart.default_values());
            if !sketch.value["kind"].is_string()
                || !cx.repository.topics_in(&sketch.value.to_string()).any_of(topics)
            {
                continue;
            }
            let locations = sketch.locations();
            let traced = |value, parts| bundle::Object {
                value,
                path: path.clone(),
                extent: extent(object.root),
                unknowns: Default::default(),
                origin: Origin::Traced(parts),
            };
            let subject = Subject {
                object: &sketch.value,
                file: path,
                settings: &settings,
                namespaces: &[],
                salt: None,
                unknowns: Unknowns::NONE,
            };
            match object.is_routed().then(|| migrate::decide(cx, subject)) {
                Some(Outcome::Migrated(migrated)) => {
                    let limit = Vec::from_iter(
                        sketch.locate(&migrated.limit).map(|location| (DataPath::ROOT, location)),
                    );
                    objects.extend(
                        migrated
                            .templates
                            .into_iter()
                            .map(|template| traced(template, limit.clone())),
                    );
                    objects.push(traced(migrated.object, locations));
                }
                _ => objects.push(traced(sketch.value, locations)),
            }
        }
    }
    Bundle { path: chart.chart.folder.clone(), objects }
}
