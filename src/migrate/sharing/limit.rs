//! Decides what one limit stands for: whole devices, slices, or shares.

use super::hami;
use super::notices;
use super::reading::Reading;
use super::signs::{Offer, Signs, problem_at};
use crate::catalog::sharing::{Mechanism, SHARING, Sign};
use crate::dra::{Allotment, Ask, DriverShares, KubeVersion, Options, Portion, Sharing};
use crate::migrate::findings::GPU_FRACTION;
use crate::migrate::hazards::{Fact, MIG_SINGLE, SHARED_GPUS, unless_allowed};
use crate::migrate::site::Site;
use crate::migrate::subject::Subject;
use crate::model::{Count, Data, DataPath, Problem};

const TERMS: &str =
    "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";

pub(super) struct LimitReader<'a> {
    pub subject: Subject<'a>,
    pub site: &'a Site<'a>,
    pub ask: &'a Ask<'a>,
    pub limit: DataPath,
    pub options: &'a Options,
    pub signs: Signs<'a>,
    /// The limit by which the container itself says that it wants a share.
    pub fraction: Option<DataPath>,
    /// Whether some container of the pod asks HAMi for an amount. A node runs one driver for all.
    pub is_metered: bool,
}

/// Why a share keeps its limit.
struct Objection {
    /// `None` if it is enough to say what shows the limit to be a share.
    message: Option<String>,
    help: String,
}

impl Objection {
    fn new(message: impl Into<String>, help: &str) -> Self {
        Self { message: Some(message.into()), help: help.into() }
    }
}

impl LimitReader<'_> {
    pub fn allotment(&self, reading: &mut Reading) -> Allotment {
        let slice = self.slice().unwrap_or_else(|problem| {
            reading.problems.extend(unless_allowed(*problem, self.subject.settings));
            None
        });
        let sign = self.signs.of_share(self.options.sharing, self.is_metered);
        let mechanism = match sign.as_ref().map(|(sign, _)| sign.mechanism) {
            Some(Mechanism::Untranslatable) => Some(Mechanism::Untranslatable),
            _ if self.is_metered => Some(Mechanism::Hami),
            None => self.fraction.as_ref().map(|_| Mechanism::Replicas),
            shown => shown,
        };
        let share = mechanism.map(|mechanism| self.share(mechanism, slice.is_some(), reading));
        let portion = match share {
            Some(Ok(portion)) => {
                if let Some((_, fact)) = &sign {
                    notices::of_kept_sign(fact, reading);
                }
                notices::of_portion(&portion, self.subject, &self.limit, reading);
                portion
            }
            // The container with the amount is the one to be refused.
            Some(Err(_)) if self.is_metered && self.fraction.is_none() => Portion::Device,
            Some(Err(objection)) => match self.refusal(objection, sign) {
                Some(problem) => {
                    reading.raise(problem);
                    Portion::Device
                }
                None => self.whole(reading),
            },
            None => {
                let note = notices::of_whole(self.subject, &self.limit);
                reading.problems.extend(note.filter(|_| slice.is_none()));
                self.whole(reading)
            }
        };
        Allotment { slice, portion }
    }

    fn slice(&self) -> Result<Option<String>, Box<Problem>> {
        let (mig, resource) = (&SHARING.mig, self.signs.resource);
        if self.ask.device.row.resource != mig.whole || self.class() == mig.class {
            return Ok(None);
        }
        let terms = || self.site.spec.keys(TERMS).get(self.subject.object).items().len();
        let Some((fact, profile)) = self.signs.of_slice(terms() > 1) else { return Ok(None) };
        let help = match profile {
            Some(_) if self.options.sharing.is_some() => return Ok(profile),
            Some(profile) => format!("pass `--sharing` with any mode, to claim a {profile} slice"),
            None => "select nodes of one profile, or ask for `nvidia.com/mig-<profile>`".into(),
        };
        let message = format!(
            "under MIG's `single` strategy `{resource}` is a slice, and its class selects whole GPUs"
        );
        Err(Box::new(problem_at(&MIG_SINGLE, Some(&fact), message, help)))
    }

    fn class(&self) -> String {
        self.options.class(&Allotment::default().device(&self.ask.device)).to_owned()
    }

    fn has_driver_with_shares(&self) -> bool {
        SHARING.shares.covers(&self.ask.device, &self.class())
    }

    fn share(
        &self,
        mechanism: Mechanism,
        is_slice: bool,
        reading: &mut Reading,
    ) -> Result<Portion, Objection> {
        let advise = |help: &str| Err(Objection { message: None, help: help.into() });
        let Ask { device, count, container, .. } = self.ask;
        match (mechanism, self.options.sharing) {
            (Mechanism::Untranslatable, _) => advise(""),
            (Mechanism::Hami, _) if device.resource != SHARING.hami.count || is_slice => {
                advise("keep the limit: HAMi's DRA driver serves only NVIDIA's GPUs, unsliced")
            }
            (Mechanism::Hami, Some(Sharing::Shares)) => {
                let resources = &self.site.containers[*container].resources;
                let part = hami::part(self.subject, &self.site.spec, resources);
                Ok(Portion::Metered(part.map_err(|it| reading.raise(it)).unwrap_or_default()))
            }
            (Mechanism::Hami, _) => {
                advise("pass `--sharing shares`, for HAMi's DRA driver on Kubernetes 1.36 or later")
            }
            (Mechanism::Replicas, _) if *count != Count::Exact(1) => Err(Objection::new(
                format!(
                    "`{}: {count}` asks for replicas of shared GPUs, which may be one GPU or several",
                    device.resource
                ),
                &format!("if one GPU will do, ask for 1 and {}", self.fitting_modes()),
            )),
            (Mechanism::Replicas, Some(Sharing::Shares)) if self.has_driver_with_shares() => {
                self.one_share(reading)
            }
            (Mechanism::Replicas, Some(Sharing::Shares)) => Err(Objection::new(
                format!("`{}` is shared here, and its DRA driver has no shares", device.resource),
                &format!("for this path, {}", self.fitting_modes()),
            )),
            (Mechanism::Replicas, Some(Sharing::Claim)) if is_slice => Err(Objection::new(
                "the slices of MIG's `single` strategy are not put in a shared claim",
                "ask for `nvidia.com/mig-<profile>`, or pass `--sharing shares`, which needs Kubernetes 1.36",
            )),
            (Mechanism::Replicas, Some(Sharing::Claim)) => Ok(Portion::SharedClaim),
            (Mechanism::Replicas, Some(Sharing::AdminAccess)) => Ok(Portion::AdminAccess),
            (Mechanism::Replicas, None) => advise(self.fitting_modes()),
        }
    }

    fn fitting_modes(&self) -> &'static str {
        match self.has_driver_with_shares() {
            true => "pass `--sharing shares`, or before Kubernetes 1.36 `--sharing claim`",
            false => "pass `--sharing admin-access`, or for one namespace `--sharing claim`",
        }
    }

    fn one_share(&self, reading: &mut Reading) -> Result<Portion, Objection> {
        let offer = self.signs.offer(self.options);
        reading.needs.push(notices::driver_settings(offer));
        match offer {
            Offer::Shared(DriverShares::Memory) => Err(Objection::new(
                "the driver shares GPUs by memory here, and a replica says nothing of memory",
                "set the driver's `consumableShares` to a number, or write this claim by hand",
            )),
            Offer::Shared(DriverShares::Unlimited) => Ok(Portion::Uncounted),
            _ => Ok(Portion::OneShare),
        }
    }

    /// A plain claim on a driver that shares would get one share.
    fn whole(&self, reading: &mut Reading) -> Portion {
        let offer = self.signs.offer(self.options);
        match offer {
            // By memory, a claim takes all of it unless it asks for less.
            Offer::Exclusive | Offer::Shared(DriverShares::Memory) => Portion::Device,
            _ if !self.has_driver_with_shares() => Portion::Device,
            _ if self.options.version < KubeVersion::SHARES => {
                let problem = problem_at(
                    &SHARED_GPUS,
                    ["driver-shares", "claimed-shares"]
                        .iter()
                        .flat_map(|it| self.signs.setting(it))
                        .next(),
                    "the DRA driver shares GPUs here, so a plain claim would get one share".into(),
                    format!("pass `--kube-version {}`, to keep the GPU whole", KubeVersion::SHARES),
                );
                reading.problems.extend(unless_allowed(problem, self.subject.settings));
                Portion::Device
            }
            Offer::Shared(DriverShares::Count(all)) => {
                reading.needs.push(notices::driver_settings(offer));
                Portion::AllShares(all)
            }
            Offer::Shared(DriverShares::Unlimited) | Offer::Unknown => {
                reading.needs.push("for workloads with whole GPUs, nodes on which NVIDIA's driver shares nothing; or set `consumable-shares` in gpu2dra.toml to its number of shares".into());
                Portion::Unshared
            }
        }
    }

    /// `None` if the user allows a whole device in place of the share.
    fn refusal(&self, objection: Objection, sign: Option<(&Sign, Fact)>) -> Option<Problem> {
        let (sign, fact) = sign.unzip();
        let is_final = sign.is_some_and(|sign| sign.mechanism == Mechanism::Untranslatable);
        // No setting makes a whole device of a limit that is a share by its name.
        let sign = sign.filter(|_| is_final || self.fraction.is_none());
        let name = self.fraction.as_ref().unwrap_or(&self.limit).last_key().unwrap_or_default();
        let message = objection.message.unwrap_or_else(|| match sign {
            Some(sign) => sign.message.replace("{resource}", name),
            None => {
                format!("`{name}` asks for a share of a GPU, and a claim would take a whole one")
            }
        });
        let steps = [objection.help.as_str(), sign.and_then(|it| it.help.as_deref()).unwrap_or("")];
        let help = Vec::from_iter(steps.into_iter().filter(|step| !step.is_empty())).join("; ");
        match &self.fraction {
            Some(at) => {
                let problem =
                    problem_at(&GPU_FRACTION, fact.as_ref().filter(|_| is_final), message, help);
                Some(Problem { at: at.clone(), ..problem })
            }
            None => {
                let problem = problem_at(&SHARED_GPUS, fact.as_ref(), message, help);
                unless_allowed(problem, self.subject.settings)
            }
        }
    }
}
