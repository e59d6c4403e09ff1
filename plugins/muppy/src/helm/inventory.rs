//! The packages that a caller can name, and the namespaces in which they can create more.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::namespaces;
use super::package::{self, Rule, Spec};
use super::release::Place;
use super::revision::chart_version;
use crate::fault::Result;
use crate::model::{Inventory, ListedNamespaces, ListedPackage};
use crate::secrets;
use crate::settings::Settings;

/// A row of `helm list`.
#[derive(Deserialize)]
struct Row {
    name: String,
    status: String,
    chart: String,
}

pub fn list(settings: &Settings) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let mut listings = BTreeMap::new();
    for id in package::all(settings)? {
        let (state, version) = ("unknown".into(), String::new());
        let mut listed = ListedPackage { id: id.clone(), cluster: None, state, version, chart: None, writable: None };
        let mut fill = || -> Result<()> {
            let spec = Spec::find(settings, &id)?;
            (listed.chart, listed.writable) =
                (spec.settings.chart.as_deref().map(secrets::without_login), Some(spec.settings.writable));
            let release = spec.release()?;
            listed.cluster = Some(release.place.cluster.to_string());
            let listing = listings.entry((listed.cluster.clone(), id.namespace.clone()));
            let rows = listing.or_insert_with(|| releases(&release.place)).as_ref().map_err(Clone::clone)?;
            let row = rows.iter().find(|row| row.name == release.name);
            listed.state = row.map_or("not installed", |row| &row.status).into();
            listed.version = row.map(|row| chart_version(&row.chart)).unwrap_or_default().into();
            Ok(())
        };
        inventory.errors.extend(fill().err().map(|fault| format!("{id}: {fault}")));
        inventory.packages.push(listed);
    }
    for (pattern, own) in &settings.namespaces {
        let rule = Rule { pattern, settings: own };
        match rule
            .place(settings, pattern)
            .and_then(|place| Ok((namespaces::existing(settings, &rule, &place)?, place)))
        {
            Ok((existing, place)) => inventory.namespaces.push(ListedNamespaces {
                allowed: pattern.clone(),
                cluster: place.cluster.to_string(),
                existing,
                charts: own.charts.iter().map(|address| secrets::without_login(address)).collect(),
                writable: own.writable,
            }),
            Err(fault) => inventory.errors.push(format!("{pattern}: {fault}")),
        }
    }
    Ok(inventory)
}

fn releases(place: &Place) -> Result<Vec<Row>> {
    let words = ["list", "--deployed", "--failed", "--pending", "--uninstalling", "--max=100000", "--output=json"];
    let rows: Vec<_> = place.read_json(place.helm("list", &words))?.unwrap_or_default();
    if rows.is_empty() {
        place.require_namespace()?;
    }
    Ok(rows)
}
