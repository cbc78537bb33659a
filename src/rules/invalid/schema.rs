//! The fields of the DRA API, by Kubernetes version.

use super::checker::Schema::{
    self, Any, Bool, Integer, List, Map, Object, Parameters, Quantity, Text,
};
use super::checker::{Member, optional, required};
use super::formats::TextFormat;

const NO_LIMIT: usize = usize::MAX;
const FREE: Schema = Text(TextFormat::Free);

const LABELS_AND_ANNOTATIONS: &[Member] = &[
    optional("labels", Map(TextFormat::Key, &Text(TextFormat::LabelValue))),
    optional("annotations", Map(TextFormat::AnnotationKey, &FREE)),
    optional("creationTimestamp", Text(TextFormat::Time)),
];

const IDENTITY: &[Member] = &[
    optional("name", Text(TextFormat::Subdomain)),
    optional("generateName", FREE),
    // Not a label here: deployment tools often fill it in.
    optional("namespace", FREE),
    optional("finalizers", List(&FREE, NO_LIMIT)),
    optional("ownerReferences", List(&Any, NO_LIMIT)),
    optional("managedFields", Any),
    optional("uid", Any),
    optional("resourceVersion", Any),
    optional("generation", Any),
    optional("selfLink", Any),
    optional("deletionTimestamp", Any),
    optional("deletionGracePeriodSeconds", Any),
];

const HEADER: &[Member] = &[
    required("apiVersion", FREE),
    required("kind", FREE),
    required("metadata", Object(&[IDENTITY, LABELS_AND_ANNOTATIONS])),
];

const SELECTORS: Schema = List(
    &Object(&[&[required("cel", Object(&[&[required("expression", Text(TextFormat::Cel))]]))]]),
    32,
);

const OPAQUE: &[Member] = &[required(
    "opaque",
    Object(&[&[required("driver", Text(TextFormat::Driver)), required("parameters", Parameters)]]),
)];

const TOLERATION: Schema = Object(&[&[
    optional("key", Text(TextFormat::Key)),
    optional("operator", Text(TextFormat::OneOf(&["Equal", "Exists"]))),
    optional("value", Text(TextFormat::LabelValue)),
    optional("effect", Text(TextFormat::TaintEffect)),
    optional("tolerationSeconds", Integer),
]]);

const NAME: &[Member] = &[required("name", Text(TextFormat::Label))];
const CLASS_NAME: Member = required("deviceClassName", Text(TextFormat::Subdomain));
const ADMIN_ACCESS: Member = optional("adminAccess", Bool);

const DEVICES_WANTED: &[Member] = &[
    optional("selectors", SELECTORS),
    optional("allocationMode", Text(TextFormat::OneOf(&["ExactCount", "All"]))),
    optional("count", Integer),
    optional("tolerations", List(&TOLERATION, NO_LIMIT)).since(33),
    optional("capacity", Object(&[&[optional("requests", Map(TextFormat::Free, &Quantity))]]))
        .since(34),
    optional("derivedAttributes", List(&Any, 32)).since(37),
];

const FIRST_AVAILABLE: Member =
    optional("firstAvailable", List(&Object(&[NAME, &[CLASS_NAME], DEVICES_WANTED]), 8)).since(33);

const FLAT_REQUEST: Schema = Object(&[
    NAME,
    &[optional("deviceClassName", Text(TextFormat::Subdomain)), ADMIN_ACCESS, FIRST_AVAILABLE],
    DEVICES_WANTED,
]);

const NESTED_REQUEST: Schema = Object(&[
    NAME,
    &[optional("exactly", Object(&[&[CLASS_NAME, ADMIN_ACCESS], DEVICES_WANTED])), FIRST_AVAILABLE],
]);

const REQUEST_NAMES: Member = optional("requests", List(&FREE, 32));

const CONSTRAINT: Schema = Object(&[&[
    REQUEST_NAMES,
    optional("matchAttribute", Text(TextFormat::Attribute)).never_empty(),
    optional("distinctAttribute", Text(TextFormat::Attribute)).never_empty().since(34),
]]);

const REQUEST: Schema = Schema::ByVersion { flat: &FLAT_REQUEST, nested: &NESTED_REQUEST };

const CLAIM_SPEC: Schema = Object(&[&[optional(
    "devices",
    Object(&[&[
        optional("requests", List(&REQUEST, 32)),
        optional("constraints", List(&CONSTRAINT, 32)),
        optional("config", List(&Object(&[&[REQUEST_NAMES], OPAQUE]), 32)),
    ]]),
)]]);

const CLAIM: Schema = Object(&[HEADER, &[optional("spec", CLAIM_SPEC), optional("status", Any)]]);

const TEMPLATE_SPEC: Schema = Object(&[&[
    optional("metadata", Object(&[LABELS_AND_ANNOTATIONS])),
    optional("spec", CLAIM_SPEC),
]]);

const TEMPLATE: Schema = Object(&[HEADER, &[optional("spec", TEMPLATE_SPEC)]]);

const CLASS_SPEC: Schema = Object(&[&[
    optional("selectors", SELECTORS),
    optional("config", List(&Object(&[OPAQUE]), 32)),
    optional("extendedResourceName", FREE).since(34),
]]);

const CLASS: Schema = Object(&[HEADER, &[optional("spec", CLASS_SPEC)]]);

const DEVICE_SELECTOR: Schema = Object(&[&[
    optional("driver", Text(TextFormat::Driver)).never_empty(),
    optional("pool", Text(TextFormat::Pool)).never_empty(),
    optional("device", Text(TextFormat::Label)).never_empty(),
    optional("deviceClassName", Text(TextFormat::Subdomain)).never_empty().until(34),
    optional("selectors", SELECTORS).until(34),
]]);

const TAINT: Schema = Object(&[&[
    required("key", Text(TextFormat::Key)),
    optional("value", Text(TextFormat::LabelValue)),
    required("effect", Text(TextFormat::TaintEffect)),
    optional("timeAdded", Text(TextFormat::Time)),
]]);

const TAINT_RULE_SPEC: Schema =
    Object(&[&[optional("deviceSelector", DEVICE_SELECTOR), required("taint", TAINT)]]);

const TAINT_RULE: Schema =
    Object(&[HEADER, &[required("spec", TAINT_RULE_SPEC), optional("status", Any).since(35)]]);

/// A pod's `resourceClaims`.
pub const POD_CLAIMS: Schema = List(
    &Object(&[
        NAME,
        &[
            optional("resourceClaimName", Text(TextFormat::Subdomain)).never_empty(),
            optional("resourceClaimTemplateName", Text(TextFormat::Subdomain)).never_empty(),
        ],
    ]),
    NO_LIMIT,
);

/// A container's `resources.claims`.
pub const CONTAINER_CLAIMS: Schema =
    List(&Object(&[NAME, &[optional("request", Text(TextFormat::Label))]]), NO_LIMIT);

pub fn of_kind(kind: &str) -> Option<&'static Schema> {
    match kind {
        "ResourceClaim" => Some(&CLAIM),
        "ResourceClaimTemplate" => Some(&TEMPLATE),
        "DeviceClass" => Some(&CLASS),
        "DeviceTaintRule" => Some(&TAINT_RULE),
        _ => None,
    }
}
