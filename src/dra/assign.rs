//! Which claims a pod gets, and which containers use each.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{MAX_LABEL, fit};
use crate::catalog::Device;
use crate::model::Count;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    App,
    /// Finishes before the containers after it start.
    Init,
    /// An init container that keeps running.
    Sidecar,
}

/// One container's limit for one device.
#[derive(Clone, Debug)]
pub struct Ask<'a> {
    /// The container's position in the order of starting.
    pub container: usize,
    pub name: &'a str,
    pub role: Role,
    pub device: Device<'a>,
    pub count: Count,
}

#[derive(Clone, Debug)]
pub struct PodClaim<'a> {
    pub name: String,
    pub device: Device<'a>,
    pub count: Count,
    /// Containers that name it; the first is the one that it is for.
    pub users: Vec<usize>,
}

/// Each running container gets claims of its own. An init container borrows those of containers
/// that start after it, as it reused their devices, so that the pod holds no more than before.
///
/// Init containers choose in order of falling count. The Helm and TypeScript helpers do the same.
///
/// `taken` are the names of the pod's other claims. The error is an init container whose need
/// cannot be compared with the others', because a count is a placeholder.
pub fn assign<'a, 's>(
    asks: &'s [Ask<'a>],
    taken: &[&str],
) -> Result<Vec<PodClaim<'a>>, &'s Ask<'a>> {
    let own = |ask: &Ask<'a>, count| PodClaim {
        name: ask.name.to_owned(),
        device: ask.device.clone(),
        count,
        users: vec![ask.container],
    };
    let mut claims: Vec<PodClaim> = asks
        .iter()
        .filter(|ask| ask.role != Role::Init)
        .map(|ask| own(ask, ask.count.clone()))
        .collect();
    let running = claims.len();
    let mut inits: Vec<&Ask> = asks.iter().filter(|ask| ask.role == Role::Init).collect();
    inits.sort_by(|a, b| b.count.cmp(&a.count));
    for init in inits {
        let is_free = |at: &usize| {
            claims[*at].device.resource == init.device.resource
                && (*at >= running || claims[*at].users[0] > init.container)
        };
        let free: Vec<usize> = (0..claims.len()).filter(is_free).collect();
        let borrowed = match free.iter().find(|at| claims[**at].count == init.count) {
            Some(equal) => vec![*equal],
            None if free.is_empty() => {
                claims.push(own(init, init.count.clone()));
                continue;
            }
            None => {
                let sizes: Vec<u64> = free
                    .iter()
                    .map(|at| claims[*at].count.exact())
                    .collect::<Option<_>>()
                    .ok_or(init)?;
                let wanted = init.count.exact().ok_or(init)?;
                if let Some(missing @ 1..) = wanted.checked_sub(sizes.iter().sum()) {
                    claims.push(own(init, Count::Exact(missing)));
                }
                cover(&sizes, wanted).into_iter().map(|at| free[at]).collect()
            }
        };
        borrowed.into_iter().for_each(|at| claims[at].users.push(init.container));
    }
    name(&mut claims, taken);
    Ok(claims)
}

/// The indices of the sizes with the smallest sum that reaches `wanted`; all of them if none does.
/// A tie goes to the fewest sizes, and then to the set that comes first as a bitmask.
fn cover(sizes: &[u64], wanted: u64) -> Vec<usize> {
    let mut best_by_sum = BTreeMap::from([(0, Vec::new())]);
    for (at, size) in sizes.iter().enumerate() {
        let short = best_by_sum.range(..wanted);
        let grown = Vec::from_iter(short.map(|(sum, set)| (sum + size, [set, &[at][..]].concat())));
        for (sum, set) in grown {
            if best_by_sum.get(&sum).is_none_or(|best| set.len() < best.len()) {
                best_by_sum.insert(sum, set);
            }
        }
    }
    let narrowest = best_by_sum.split_off(&wanted).into_values().next();
    narrowest.unwrap_or_else(|| (0..sizes.len()).collect())
}

/// Turns each claim's container name into its own: `gpu`, or `gpu-<container>` among several.
fn name(claims: &mut [PodClaim], taken: &[&str]) {
    let mut used: BTreeSet<String> = taken.iter().map(|name| (*name).to_owned()).collect();
    let devices: Vec<String> = claims.iter().map(|claim| claim.device.name.clone()).collect();
    for claim in claims {
        let mut stem = claim.device.name.clone();
        if devices.iter().filter(|device| **device == stem).count() > 1 || used.contains(&stem) {
            let words = claim
                .name
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty());
            words.for_each(|word| stem.extend(["-", &word.to_ascii_lowercase()]));
        }
        let suffixes =
            (1..).map(|number| if number == 1 { String::new() } else { format!("-{number}") });
        claim.name = suffixes
            .map(|suffix| fit(&stem, &suffix, MAX_LABEL))
            .find(|name| !used.contains(name))
            .unwrap_or_default();
        used.insert(claim.name.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::Role::{App, Init, Sidecar};
    use super::*;
    use crate::catalog::Catalog;

    fn claims(containers: &[(Role, u64)]) -> Vec<(u64, Vec<usize>)> {
        let catalog = Catalog::default();
        let device = catalog.device("nvidia.com/gpu").unwrap();
        let ask = |(container, &(role, count))| Ask {
            container,
            name: "c",
            role,
            device: device.clone(),
            count: Count::Exact(count),
        };
        let asks: Vec<Ask> = containers.iter().enumerate().map(ask).collect();
        assign(&asks, &[])
            .unwrap()
            .into_iter()
            .map(|claim| (claim.count.exact().unwrap(), claim.users))
            .collect()
    }

    #[test]
    fn init_containers_borrow_what_starts_after_them() {
        assert_eq!(claims(&[(Init, 2), (App, 1), (App, 2)]), [(1, vec![1]), (2, vec![2, 0])]);
        assert_eq!(
            claims(&[(Init, 3), (App, 1), (App, 4), (App, 2)]),
            [(1, vec![1, 0]), (4, vec![2]), (2, vec![3, 0])]
        );
        assert_eq!(claims(&[(Init, 1), (Sidecar, 1)]), [(1, vec![1, 0])]);
    }

    #[test]
    fn of_equal_choices_the_first_is_taken() {
        assert_eq!(claims(&[(Init, 1), (App, 1), (App, 1)]), [(1, vec![1, 0]), (1, vec![2])]);
        assert_eq!(cover(&[1, 2, 3, 4], 5), [1, 2]);
        assert_eq!(cover(&[1, 1, 1, 2], 3), [0, 3]);
        assert_eq!(cover(&[[4; 20].as_slice(), &[1, 2]].concat(), 3), [20, 21]);
    }

    #[test]
    fn what_cannot_be_borrowed_is_claimed_once() {
        assert_eq!(claims(&[(Init, 3), (Init, 4), (App, 1)]), [(1, vec![2, 1]), (3, vec![1, 0])]);
        assert_eq!(claims(&[(Sidecar, 1), (Init, 1)]), [(1, vec![0]), (1, vec![1])]);
    }
}
