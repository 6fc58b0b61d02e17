//! Claims, their volumes, and how many volumes each node can attach.

use std::collections::{HashMap, HashSet};

use berth_admission::model::Labels;
use berth_admission::model::affinity::{NodeAffinity, Required};
use berth_admission::model::node::TOPOLOGY_LABELS;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec};
use k8s_openapi::api::storage::v1::{CSIDriver, CSINode};

use crate::node_info::NodeInfo;
use crate::scheduling_requirements::SchedulingRequirements;

const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// None until it is bound.
    pub volume: Option<String>,
    pub is_for_one_pod: bool,
    pub is_being_deleted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VolumeInfo {
    pub affinity: NodeAffinity,
    /// Its labels for a zone or a region.
    pub topology: Labels,
    pub disk: Option<Disk>,
    /// Whether several nodes may have it at once.
    pub is_shared: bool,
}

/// What a driver attaches to a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    pub driver: String,
    pub handle: String,
}

#[derive(Clone, Debug, Default)]
pub struct Storage {
    /// By namespace, then name.
    claims: HashMap<String, HashMap<String, Claim>>,
    volumes: HashMap<String, VolumeInfo>,
    /// By node, then each driver that is installed there.
    attach_limits: HashMap<String, HashMap<String, Option<usize>>>,
    /// On how many nodes each driver is installed.
    installed: HashMap<String, usize>,
    /// The drivers that mount with no attaching, as for NFS.
    unattached: HashSet<String>,
    /// The drivers with `preventPodSchedulingIfMissing`.
    required: HashSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StorageItem {
    Claim {
        namespace: String,
        name: String,
        claim: Claim,
    },
    VolumeInfo {
        name: String,
        volume: VolumeInfo,
    },
    AttachLimits {
        node: String,
        limits: HashMap<String, Option<usize>>,
    },
    Driver {
        name: String,
        attaches: bool,
        is_required: bool,
    },
}

impl VolumeInfo {
    pub fn is_attached_to(&self, node: &NodeInfo) -> bool {
        self.disk.as_ref().is_some_and(|disk| {
            node.attached
                .iter()
                .any(|name| name.ends_with(&disk.handle))
        })
    }
}

impl StorageItem {
    pub fn claim(json: &str) -> serde_json::Result<Self> {
        let object: PersistentVolumeClaim = serde_json::from_str(json)?;
        let metadata = object.metadata;
        let spec = object.spec.unwrap_or_default();
        let phase = object.status.and_then(|status| status.phase);
        let annotations = metadata.annotations.unwrap_or_default();
        let is_bound =
            phase.as_deref() == Some("Bound") || annotations.contains_key(BIND_COMPLETED);
        let modes = spec.access_modes.unwrap_or_default();
        let claim = Claim {
            volume: if is_bound { spec.volume_name } else { None },
            is_for_one_pod: modes.iter().any(|mode| mode == "ReadWriteOncePod"),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
        };
        Ok(Self::Claim {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            claim,
        })
    }

    pub fn volume(json: &str) -> serde_json::Result<Self> {
        let object: PersistentVolume = serde_json::from_str(json)?;
        let spec = object.spec.unwrap_or_default();
        let terms = spec
            .node_affinity
            .as_ref()
            .map(|affinity| &affinity.required);
        let required: Option<Required> = serde_json::from_value(serde_json::to_value(terms)?)?;
        let mut labels = object.metadata.labels.unwrap_or_default();
        labels.retain(|key, _| TOPOLOGY_LABELS.contains(&key.as_str()));
        let mut modes = spec.access_modes.iter().flatten();
        let volume = VolumeInfo {
            affinity: NodeAffinity {
                required,
                preferred: None,
            },
            topology: labels.into_iter().collect(),
            is_shared: modes.any(|mode| mode.ends_with("Many")),
            disk: disk(spec),
        };
        let name = object.metadata.name.unwrap_or_default();
        Ok(Self::VolumeInfo { name, volume })
    }

    pub fn attach_limits(json: &str) -> serde_json::Result<Self> {
        let object: CSINode = serde_json::from_str(json)?;
        let mut limits = HashMap::new();
        for driver in object.spec.drivers {
            let count = driver.allocatable.and_then(|allocatable| allocatable.count);
            limits.insert(
                driver.name,
                count.map(|count| count.try_into().unwrap_or(0)),
            );
        }
        let node = object.metadata.name.unwrap_or_default();
        Ok(Self::AttachLimits { node, limits })
    }

    pub fn driver(json: &str) -> serde_json::Result<Self> {
        let object: CSIDriver = serde_json::from_str(json)?;
        let untyped: serde_json::Value = serde_json::from_str(json)?;
        Ok(Self::Driver {
            name: object.metadata.name.unwrap_or_default(),
            attaches: object.spec.attach_required != Some(false),
            is_required: untyped["spec"]["preventPodSchedulingIfMissing"] == true,
        })
    }
}

impl Storage {
    pub fn insert(&mut self, item: StorageItem) {
        match item {
            StorageItem::Claim {
                namespace,
                name,
                claim,
            } => {
                self.claims
                    .entry(namespace)
                    .or_default()
                    .insert(name, claim);
            }
            StorageItem::VolumeInfo { name, volume } => {
                self.volumes.insert(name, volume);
            }
            StorageItem::AttachLimits { node, limits } => {
                for driver in limits.keys() {
                    *self.installed.entry(driver.clone()).or_default() += 1;
                }
                self.attach_limits.insert(node, limits);
            }
            StorageItem::Driver {
                name,
                attaches,
                is_required,
            } => {
                if is_required {
                    self.required.insert(name.clone());
                }
                if !attaches {
                    self.unattached.insert(name);
                }
            }
        }
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Claim> {
        self.claims.get(namespace)?.get(name)
    }

    pub fn volume_of(&self, namespace: &str, claim: &str) -> Option<&VolumeInfo> {
        self.volumes
            .get(self.claim(namespace, claim)?.volume.as_ref()?)
    }

    /// One of the pod's claims whose volume is attached to one node at a time.
    pub fn single_node_claim<'p>(&self, pod: &'p SchedulingRequirements) -> Option<&'p str> {
        self.single_node_claims(pod).next()
    }

    pub fn single_node_claims<'p>(
        &self,
        pod: &'p SchedulingRequirements,
    ) -> impl Iterator<Item = &'p str> {
        pod.claims.iter().map(String::as_str).filter(|claim| {
            let volume = self.volume_of(&pod.namespace, claim);
            let disk = volume
                .filter(|volume| !volume.is_shared)
                .and_then(|volume| volume.disk.as_ref());
            disk.is_some_and(|disk| !self.unattached.contains(&disk.driver))
        })
    }

    /// A driver of the pod's volumes that keeps it off the nodes which lack that driver.
    pub(super) fn required_driver<'s>(
        &'s self,
        pod: &'s SchedulingRequirements,
    ) -> Option<&'s String> {
        self.drivers_of(pod)
            .find(|driver| self.required.contains(*driver))
    }

    /// Whether any of the pod's volumes must be attached before it starts.
    pub fn attaches_any(&self, pod: &SchedulingRequirements) -> bool {
        self.drivers_of(pod)
            .any(|driver| !self.unattached.contains(driver))
    }

    pub(super) fn disks<'s>(
        &'s self,
        pod: &'s SchedulingRequirements,
    ) -> impl Iterator<Item = &'s Disk> {
        let claims = pod.claims.iter();
        claims.filter_map(|claim| self.volume_of(&pod.namespace, claim)?.disk.as_ref())
    }

    fn drivers_of<'s>(
        &'s self,
        pod: &'s SchedulingRequirements,
    ) -> impl Iterator<Item = &'s String> {
        self.disks(pod).map(|disk| &disk.driver)
    }

    pub(super) fn attach_limit(&self, node: &str, driver: &str) -> Option<usize> {
        *self.attach_limits.get(node)?.get(driver)?
    }

    /// The drivers of the pod's volumes that some nodes have, and others lack.
    pub(super) fn partly_installed<'s>(
        &'s self,
        pod: &'s SchedulingRequirements,
    ) -> impl Iterator<Item = &'s String> {
        self.drivers_of(pod).filter(|driver| {
            self.installed
                .get(*driver)
                .is_some_and(|nodes| *nodes < self.attach_limits.len())
        })
    }

    pub(super) fn lacks_driver(&self, node: &str, driver: &str) -> bool {
        self.attach_limits
            .get(node)
            .is_some_and(|drivers| !drivers.contains_key(driver))
    }
}

/// The clouds' old kinds of volume are served by their CSI drivers, and count against their limits.
/// Each handle is how the volume's name ends in a node's `volumesAttached`.
fn disk(spec: PersistentVolumeSpec) -> Option<Disk> {
    let (driver, handle) = if let Some(csi) = spec.csi {
        (csi.driver, csi.volume_handle)
    } else if let Some(disk) = spec.aws_elastic_block_store {
        ("ebs.csi.aws.com".into(), disk.volume_id)
    } else if let Some(disk) = spec.gce_persistent_disk {
        ("pd.csi.storage.gke.io".into(), disk.pd_name)
    } else if let Some(disk) = spec.azure_disk {
        ("disk.csi.azure.com".into(), disk.disk_uri)
    } else if let Some(disk) = spec.vsphere_volume {
        ("csi.vsphere.vmware.com".into(), disk.volume_path)
    } else if let Some(disk) = spec.portworx_volume {
        ("pxd.portworx.com".into(), disk.volume_id)
    } else if let Some(disk) = spec.photon_persistent_disk {
        ("kubernetes.io/photon-pd".into(), disk.pd_id)
    } else if let Some(disk) = spec.iscsi {
        let handle = format!("{}:{}:{}", disk.target_portal, disk.iqn, disk.lun);
        ("kubernetes.io/iscsi".into(), handle)
    } else if let Some(disk) = spec.fc {
        let handle = match (disk.target_wwns, disk.lun) {
            (Some(names), Some(lun)) => format!("[{}]:{lun}", names.join(" ")),
            _ => format!("[{}]", disk.wwids.unwrap_or_default().join(" ")),
        };
        ("kubernetes.io/fc".into(), handle)
    } else if let Some(disk) = spec.rbd {
        let pool = disk.pool.as_deref().unwrap_or("rbd");
        ("kubernetes.io/rbd".into(), format!("{pool}:{}", disk.image))
    } else {
        ("cinder.csi.openstack.org".into(), spec.cinder?.volume_id)
    };
    Some(Disk { driver, handle })
}
