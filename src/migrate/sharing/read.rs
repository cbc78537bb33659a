//! Reads all the limits of a pod.

use std::collections::BTreeMap;

use super::hami;
use super::limit::LimitReader;
use super::reading::Reading;
use super::signs::Signs;
use crate::catalog::sharing::SHARING;
use crate::dra::{Allotment, Ask};
use crate::migrate::context::Context;
use crate::migrate::hazards::Facts;
use crate::migrate::site::Site;
use crate::migrate::sites::sites;
use crate::migrate::subject::Subject;
use crate::migrate::{hazards, limits};

/// What the limits of an object stand for, by resource name, where that is not a plain device.
pub fn allotments(cx: &Context, subject: Subject) -> BTreeMap<String, Allotment> {
    let (catalog, mut all) = (&cx.config.catalog, BTreeMap::new());
    for site in sites(subject.object, catalog) {
        let asks = limits::asks(subject, &site, catalog, &mut Vec::new());
        let pod = limits::assessed(cx, subject, &site, &asks);
        let facts = hazards::facts(&pod, &cx.surroundings);
        let allotments = read(cx, subject, &site, &asks, &facts).allotments;
        all.extend(asks.into_iter().map(|ask| ask.device.resource).zip(allotments));
    }
    all.retain(|_, allotment| *allotment != Allotment::default());
    all
}

pub fn read(cx: &Context, subject: Subject, site: &Site, asks: &[Ask], facts: &Facts) -> Reading {
    let amount = |ask: &Ask| {
        hami::first_amount(subject.object, &site.containers[ask.container].resources)
            .filter(|_| ask.device.resource == SHARING.hami.count)
    };
    let is_pod_metered = asks.iter().any(|ask| amount(ask).is_some());
    let mut reading = Reading::default();
    for ask in asks {
        let resource = &ask.device.resource;
        let limit = site.containers[ask.container].resources.key("limits").key(resource);
        let is_renamed = cx.config.catalog.device(resource).is_none();
        let reader = LimitReader {
            subject,
            site,
            ask,
            options: &subject.settings.claims,
            signs: Signs { facts, resource },
            fraction: amount(ask).or_else(|| is_renamed.then(|| limit.clone())),
            is_metered: is_pod_metered && *resource == SHARING.hami.count,
            limit,
        };
        let allotment = reader.allotment(&mut reading);
        reading.allotments.push(allotment);
    }
    reading
}
