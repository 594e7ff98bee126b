//! Which queue of a tree a pod belongs to.

use rustc_hash::FxHashMap;
use stowage_solver::model::{OwnerKind, Text};

use super::Applicant;
use super::trees::Queues;
use crate::build::{Catalog, Standing};
use crate::kube::groups::Dialect;
use crate::kube::queues::yunikorn::{Config, NamePart, PlacementRule};
use crate::kube::queues::{Limits, Queue, System, marks};
use crate::kube::{Body, Object};

/// From this priority on, KAI does not preempt a workload.
const KAI_LASTING: i32 = 100;

pub(super) struct Seat {
    pub(super) system: System,
    pub(super) queue: Text,
    /// Its position, or for a queue that will be made on demand that of the one above it.
    pub(super) at: Option<usize>,
    /// It cannot be preempted.
    pub(super) is_lasting: bool,
}

pub(super) struct Directory<'a> {
    catalog: &'a Catalog<'a>,
    pub(super) queues: Queues,
    elastic_by_namespace: FxHashMap<Text, Text>,
    config: Option<&'a Config>,
}

impl<'a> Directory<'a> {
    pub(super) fn new(read: Queues, objects: &[&'a Object], catalog: &'a Catalog) -> Self {
        let config = objects.iter().find_map(|object| match &object.body {
            Body::YuniKornConfig(config) => Some(&**config),
            _ => None,
        });
        let mut directory =
            Self { catalog, queues: Queues::default(), elastic_by_namespace: FxHashMap::default(), config };
        // A dump says what is in force, so it comes last.
        let configured = config.iter().flat_map(|config| &config.queues);
        let configured = configured.map(|(name, queue, _)| (name.clone(), queue.clone()));
        for (name, queue) in configured.chain(read.into_iter().map(|((_, name), queue)| (name, queue))) {
            directory.add(name, queue);
        }
        for object in objects {
            let Body::Namespace(namespace) = &object.body else { continue };
            let name = directory.yunikorn_queue(None, &object.name);
            let own = Some(&namespace.queue.most).filter(|most| !most.is_empty());
            if let Some((name, most)) =
                name.and_then(|name| Some((name.clone(), own.or(directory.template(&name))?)))
                && !directory.queues.contains_key(&(System::YuniKorn, name.clone()))
            {
                directory.add(name, Queue::new(System::YuniKorn, None, most.clone()));
            }
        }
        for at in 0..directory.queues.len() {
            if let Some(((System::YuniKorn, name), _)) = directory.queues.get_index(at) {
                directory.queues[at].parent = directory.above(name).map(|(_, parent)| parent);
            }
        }
        directory
    }

    fn add(&mut self, name: Text, mut queue: Queue) {
        let name = if queue.system == System::YuniKorn { name.to_lowercase().into() } else { name };
        if queue.system == System::Volcano && *name != *"root" {
            queue.parent.get_or_insert_with(|| "root".into());
        }
        self.elastic_by_namespace.extend(queue.namespaces.iter().map(|it| (it.clone(), name.clone())));
        self.queues.insert((queue.system, name), queue);
    }

    pub(super) fn seat(&self, applicant: &Applicant) -> Option<Seat> {
        let (meta, rules, marks) = (&applicant.parts.meta, &applicant.parts.rules, &applicant.sponsor.marks);
        let scheduler = rules.scheduler.as_deref().unwrap_or_default();
        // kube-scheduler takes no notice of a queue's name.
        let named =
            |keys| marks.get(keys).filter(|_| !scheduler.is_empty() || applicant.sponsor.picks_scheduler);
        let of_group = |dialect| {
            let name = meta.group.name.as_ref().filter(|name| name.dialect == dialect)?;
            self.catalog.group(dialect, &meta.namespace, &name.name)?.queue.as_ref()
        };
        let find = |dialect, keys, schedulers: &[&str], default: &str| {
            let stated = of_group(dialect).or(named(keys)).cloned();
            stated.or_else(|| schedulers.contains(&scheduler).then(|| default.into()))
        };
        let seat = |system, queue: Text, is_lasting| {
            Some(Seat { system, at: self.queues.get_index_of(&(system, queue.clone())), queue, is_lasting })
        };
        if let Some(queue) = find(Dialect::Volcano, marks::VOLCANO_QUEUE, &["volcano"], "default") {
            return seat(System::Volcano, queue, false);
        }
        if let Some(queue) =
            find(Dialect::Kai, marks::KAI_QUEUE, &["kai-scheduler", "runai-scheduler"], "default-queue")
        {
            return seat(System::Kai, queue, self.is_lasting_in_kai(applicant));
        }
        if let Some(quota) =
            marks.get(marks::ELASTIC_QUOTA).or(self.elastic_by_namespace.get(&meta.namespace))
        {
            let is_lasting = marks.get(marks::ELASTIC_PREEMPTIBLE).is_some_and(|it| **it == *"false");
            return seat(System::Koordinator, quota.clone(), is_lasting);
        }
        self.yunikorn_seat(applicant, scheduler == "yunikorn")
    }

    fn is_lasting_in_kai(&self, applicant: &Applicant) -> bool {
        let marks = &applicant.sponsor.marks;
        let by_label =
            marks.get(marks::KAI_PRIORITY).and_then(|name| self.catalog.priority_classes.get(&**name));
        let own = applicant.parts.rules.priority_class.as_ref().map(|_| applicant.priority);
        match (marks.get(marks::KAI_PREEMPTIBILITY), by_label.map(|class| class.value).or(own)) {
            (Some(stated), _) => **stated == *"non-preemptible",
            (_, Some(priority)) => priority >= KAI_LASTING,
            // KAI takes a Deployment for inference.
            _ => applicant.owner == Some(OwnerKind::ReplicaSet),
        }
    }

    fn yunikorn_seat(&self, applicant: &Applicant, is_named: bool) -> Option<Seat> {
        let meta = &applicant.parts.meta;
        if !is_named && self.queues.is_empty() {
            return None;
        }
        let provided = applicant.sponsor.marks.get(marks::YUNIKORN_QUEUE);
        let of_application = meta.group.application.as_deref().and_then(|id| self.catalog.queues.get(id));
        // Its webhook hands YuniKorn every new pod outside kube-system.
        let is_taken = applicant.standing == Standing::Manifest
            && applicant.parts.rules.scheduler.is_none()
            && *meta.namespace != *"kube-system";
        if !is_named && !is_taken && provided.is_none() && of_application.is_none() {
            return None;
        }
        let queue = of_application
            .map(|name| qualified(name))
            .or_else(|| self.yunikorn_queue(provided, &meta.namespace));
        let queue = queue.unwrap_or_else(|| "root.default".into());
        let own = self.queues.get_index_of(&(System::YuniKorn, queue.clone()));
        let at = own.or_else(|| self.above(&queue).map(|(at, _)| at));
        (is_named || at.is_some()).then_some(Seat { system: System::YuniKorn, queue, at, is_lasting: false })
    }

    /// By the placement rules. Without any, a pod goes where it says or else by its namespace.
    fn yunikorn_queue(&self, provided: Option<&Text>, namespace: &str) -> Option<Text> {
        let parent = self.catalog.namespaces.get(namespace).and_then(|it| it.queue.parent.as_deref());
        let exists = |name: &Text| self.queues.contains_key(&(System::YuniKorn, name.clone()));
        let Some(Config { rules, .. }) = self.config else {
            let own = qualified(&format!("{}.{namespace}", parent.unwrap_or("root")));
            return provided
                .map(|name| qualified(name))
                .filter(|name| exists(name) || !exists(&own))
                .or(Some(own));
        };
        let resolve = |rule: &PlacementRule| {
            let mut name = String::new();
            for part in &rule.parts {
                let part = match part {
                    NamePart::Provided => provided?,
                    NamePart::Namespace => namespace,
                    NamePart::NamespaceParent => parent.unwrap_or("root"),
                    NamePart::Fixed(name) => name,
                    NamePart::Unknown => return None,
                };
                name = if name.is_empty() { part.to_owned() } else { format!("{part}.{name}") };
                if name.starts_with("root.") {
                    break;
                }
            }
            Some(qualified(&name)).filter(|name| rule.creates || exists(name))
        };
        rules
            .iter()
            .find_map(resolve)
            .or_else(|| provided.filter(|_| rules.is_empty()).map(|name| qualified(name)))
    }

    /// The nearest of YuniKorn's queues above one.
    fn above(&self, name: &str) -> Option<(usize, Text)> {
        ancestors(name)
            .find_map(|name| Some((self.queues.get_index_of(&(System::YuniKorn, name.into()))?, name.into())))
    }

    /// The limits of a queue that is made on demand.
    fn template(&self, name: &str) -> Option<&'a Limits> {
        let queues = &self.config?.queues;
        ancestors(name)
            .find_map(|name| queues.iter().find(|it| *it.0 == *name && !it.2.is_empty()))
            .map(|it| &it.2)
    }
}

fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0)).skip(1)
}

fn qualified(queue: &str) -> Text {
    match queue.to_lowercase() {
        queue if queue == "root" || queue.starts_with("root.") => queue.into(),
        queue => format!("root.{queue}").into(),
    }
}
