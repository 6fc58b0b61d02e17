//! What commands read from a cluster, once.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::paths::{BUDGETS, DAEMON_SETS, NAMESPACES, NODES, Resource, WEBHOOK_CONFIGURATIONS};
use super::stored::{self, Stored};
use super::{Api, Error, Query};
use crate::domain::drain::Budget;
use crate::domain::install::{Install, Metadata};
use crate::domain::model::Node;
use crate::domain::model::daemon_set::DaemonSet;
use crate::domain::policy::{Kind, PolicySet};

/// The valid resources, and what is wrong with each of the others.
pub async fn resources(api: &Api) -> Result<(PolicySet, Vec<String>), Error> {
    let mut all = Vec::new();
    for kind in Kind::BOTH {
        all.extend(
            api.list(
                &Resource::of(kind).all(),
                Query::default(),
                Stored::parser(kind),
            )
            .await?,
        );
    }
    let invalid = all.iter().filter_map(|item| {
        Some(format!(
            "{} {} is invalid and left out: {}",
            item.kind.name(),
            item.name,
            item.problem()?
        ))
    });
    Ok((stored::compile(&all), invalid.collect()))
}

/// The webhook configurations that have Berth's entry. There should be one.
pub async fn installs(api: &Api) -> Result<Vec<Install>, Error> {
    let mut all: Vec<Install> = api
        .list(&WEBHOOK_CONFIGURATIONS.all(), Query::default(), |json| {
            serde_json::from_str(json)
        })
        .await?;
    all.retain(|install| install.pods_entry().is_some());
    Ok(all)
}

/// One namespace, or all.
pub async fn namespaces(
    api: &Api,
    only: Option<&str>,
) -> Result<BTreeMap<String, Metadata>, Error> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }

    let objects: Vec<Object> = match only {
        Some(name) => vec![api.get(&NAMESPACES.one("", name)).await?],
        None => {
            api.list(
                &NAMESPACES.all(),
                Query {
                    metadata_only: true,
                    ..Query::default()
                },
                |json| serde_json::from_str(json),
            )
            .await?
        }
    };
    Ok(objects
        .into_iter()
        .map(|object| (object.metadata.name.clone(), object.metadata))
        .collect())
}

pub async fn nodes(api: &Api, labels: &str) -> Result<Vec<Node>, Error> {
    api.list(
        &NODES.all(),
        Query {
            labels,
            ..Query::default()
        },
        Node::parse,
    )
    .await
}

pub async fn daemon_sets(api: &Api) -> Result<Vec<DaemonSet>, Error> {
    api.list(&DAEMON_SETS.all(), Query::default(), DaemonSet::parse)
        .await
}

pub async fn budgets(api: &Api) -> Result<Vec<Budget>, Error> {
    api.list(&BUDGETS.all(), Query::default(), |json| {
        serde_json::from_str(json)
    })
    .await
}
