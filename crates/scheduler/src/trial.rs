//! A workload's next pod, put to the API server as a dry run. A model of admission always misses a plugin.

use serde_json::{Value, json};

use crate::OVER_QUOTA;
use crate::admission::is_admission_denial;
use crate::manifest::ManifestWorkload;

#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Admitted,
    /// It counted the pod beside the old one, so only the model can judge that.
    OverQuota,
    /// In the API server's words.
    Refused(String),
    /// With the cause.
    NotAsked(String),
}

impl Admission {
    /// `code` is None if no answer came.
    pub fn of_failure(code: Option<u16>, message: String) -> Self {
        if message.contains(OVER_QUOTA) {
            Self::OverQuota
        } else if message.contains(r#"cannot create resource "pods""#) {
            Self::NotAsked("you may not create pods".into())
        } else if is_admission_denial(&message) || matches!(code, Some(400 | 403 | 404 | 422)) {
            // The pod's name is made up anew each time.
            let cause = message.split_once("is forbidden: ").map(|(_, cause)| cause);
            Self::Refused(cause.unwrap_or(&message).into())
        } else {
            Self::NotAsked(message)
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        match self {
            Self::Refused(why) => Some(why),
            _ => None,
        }
    }
}

/// One line for all the answers that were not had.
pub fn not_asked<'a>(answers: impl IntoIterator<Item = &'a Admission>) -> Option<String> {
    let causes = answers.into_iter().filter_map(|answer| match answer {
        Admission::NotAsked(cause) => Some(cause),
        _ => None,
    });
    Some(format!(
        "{}, so admission was not asked, and is taken to refuse only what Berth can foresee",
        causes.min()?
    ))
}

/// The pod that `object` would make next. A copy of a running pod would be refused for what
/// admission has already added to it.
pub fn pod(object: &Value) -> Result<Value, String> {
    let workload =
        ManifestWorkload::from_object(object, "", "").map_err(|error| error.to_string())?;
    let mut pod = workload.ok_or("it is not a workload")?.pod.value();
    let metadata = &mut pod["metadata"];
    let owner = &mut metadata["ownerReferences"][0];
    if owner["kind"] == object["kind"] {
        owner["uid"] = object["metadata"]["uid"].clone();
    }
    let prefix = format!("{}-", owner["name"].as_str().unwrap_or_default());
    metadata["generateName"] = prefix.into();
    metadata["name"] = Value::Null;
    // The StatefulSet controller adds these, and their mounts are invalid without them.
    let mut volumes = pod["spec"]["volumes"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for claim in object["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let name = &claim["metadata"]["name"];
        volumes.retain(|volume| volume["name"] != *name);
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    }
    pod["spec"]["volumes"] = volumes.into();
    Ok(pod)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::holds_for_anyone;
    use berth_admission::fixtures::map;

    #[test]
    fn only_a_refusal_of_the_pod_itself_counts() {
        for (code, message, expected) in [
            (
                Some(403),
                "violates PodSecurity \"restricted:latest\"",
                "for anyone",
            ),
            (
                Some(403),
                "no PriorityClass with name high was found",
                "for anyone",
            ),
            (Some(403), "serviceaccount \"app\" not found", "for anyone"),
            (
                Some(500),
                "webhook \"a\" denied the request: user not found",
                "refused",
            ),
            (
                Some(422),
                "policy 'a' with binding 'a' denied request: no",
                "refused",
            ),
            (Some(403), "exceeded quota: pods", "over quota"),
            (
                Some(403),
                "User \"a\" cannot create resource \"pods\"",
                "not asked",
            ),
            (Some(500), "failed calling webhook \"a\"", "not asked"),
            (Some(429), "Too many requests", "not asked"),
            (None, "timed out", "not asked"),
        ] {
            let found = match Admission::of_failure(code, message.into()) {
                Admission::Refused(why) if holds_for_anyone(&why) => "for anyone",
                Admission::Refused(_) => "refused",
                Admission::OverQuota => "over quota",
                Admission::NotAsked(_) => "not asked",
                Admission::Admitted => "admitted",
            };
            assert_eq!(found, expected, "{message}");
        }
    }

    #[test]
    fn the_pod_has_its_owner_and_asks_no_right_to_it() {
        let set = map(
            "apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-h, namespace: shop, uid: r}, \
             spec: {template: {metadata: {labels: {pod-template-hash: h}}, spec: {containers: []}}}",
        );
        let metadata = pod(&set).unwrap()["metadata"].take();
        assert_eq!(metadata["generateName"], "web-h-");
        assert_eq!(metadata["labels"], json!({"pod-template-hash": "h"}));
        let owner =
            map("apiVersion: apps/v1, kind: ReplicaSet, name: web-h, uid: r, controller: true");
        assert_eq!(metadata["ownerReferences"], json!([owner]));
    }
}
