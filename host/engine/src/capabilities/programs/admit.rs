//! Holds what a plugin asks to run to its manifest, its grants and the claims of its tool.

use bulkhead_confine::plan::{Limit, Part, Plan, Step};
use bulkhead_confine::record::Record;
use bulkhead_manifest::programs::{Confinement, ProgramSlot, Shape};
use bulkhead_policy::key::Kind;
use bulkhead_policy::needs::Need;
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::text::{shortened, unknown};
use bulkhead_sys::kernel::Kernel;
use bulkhead_sys::terminal::shell_word;

use super::copying::{self, AskedCopy};
use super::escort::{Order, Passage};
use super::report::Report;
use super::resolve::{Resolved, Resolver};
use crate::audit::{Target, Touch};
use crate::call::Call;
use crate::endpoint::ReplyLimit;
use crate::gate::{self, Action, Discretion};
use crate::refusal::Refusal;
use crate::wit::jobs::{Report as AskedReport, Step as Asked};
use crate::wit::{Error, ErrorKind};

const MIB: u64 = 1 << 20;
const MAX_STEPS: usize = 16;
const MAX_NOTE_BYTES: usize = 64 << 10;
const MAX_KEY_BYTES: usize = 4096;

pub struct Admitted {
    pub plan: Plan,
    /// One for each step.
    pub orders: Vec<Order>,
    /// Likewise.
    pub touches: Vec<Touch>,
    pub needs: Vec<Need>,
    pub report: Option<Report>,
}

#[derive(Default)]
pub struct Extras {
    /// A job has one.
    pub note: Option<String>,
    pub report: Option<AskedReport>,
    pub copy: Option<AskedCopy>,
}

/// A refusal ends the call, and an error is the plugin's to handle.
pub async fn admit(
    call: &mut Call,
    asked: Vec<Asked>,
    record: Record,
    Extras { note, report, copy }: Extras,
) -> Result<Result<Admitted, Error>, Refusal> {
    let capability = if note.is_some() { "jobs" } else { "programs" };
    let report = match report.map(|report| Report::admit(call, report)).transpose() {
        Ok(report) => report,
        Err(error) => return Ok(Err(error)),
    };
    let admitted = match checked_plan(call, &asked, record, note, copy.as_ref()) {
        Ok(admitted) => Admitted { report, ..admitted },
        Err(error) => {
            let targets = asked
                .iter()
                .take(MAX_STEPS)
                .map(|Asked { command, .. }| Target::program(&command.slot, &command.shape, None));
            call.witness().refusal(capability, &error, || targets.collect());
            return Ok(Err(error));
        }
    };
    let plugin = call.plugin.clone();
    let (steps, programs) = (&admitted.plan.steps, &plugin.manifest().programs);
    let closed = steps.iter().filter_map(|Step { slot, shape, .. }| {
        let consequence = programs[slot].shapes[shape].approval.as_deref();
        gate::stops_at(call, &format!("{slot}.{shape}"), consequence).then_some(consequence)
    });
    let closed: Vec<_> = closed.collect();
    // An approval is used once, so one must cover all the steps.
    if !closed.is_empty() {
        let consequences: Vec<_> = closed.into_iter().flatten().collect();
        let consequence = (!consequences.is_empty()).then(|| consequences.join(" "));
        let describe = &|with: &Discretion| {
            let commands = asked.iter().zip(steps).map(|(asked, step)| describe(asked, step, with));
            let commands = commands.chain(copy.iter().map(|copy| copy.describe(with)));
            commands.chain(admitted.report.iter().map(|report| report.describe(with))).collect::<Vec<_>>().join("\n")
        };
        let targets = admitted.touches.iter().map(|touch| touch.target.clone()).collect();
        gate::pass_action(call, consequence.as_deref(), Action { targets, describe }).await?;
    }
    Ok(Ok(admitted))
}

fn checked_plan(
    call: &Call,
    asked: &[Asked],
    record: Record,
    note: Option<String>,
    copy: Option<&AskedCopy>,
) -> Result<Admitted, Error> {
    super::kernel()?;
    let plugin = call.granted()?;
    let first = asked.first().filter(|first| !first.piped && asked.len() <= MAX_STEPS).ok_or_else(|| {
        Error::new(ErrorKind::InvalidArgument, format!("a job has 1 to {MAX_STEPS} steps, and the first is not piped"))
    })?;
    let exclusive = first.command.exclusive.clone();
    let is_longer = |text: &Option<String>, limit: usize| text.as_ref().is_some_and(|text| text.len() > limit);
    if is_longer(&note, MAX_NOTE_BYTES) || is_longer(&exclusive, MAX_KEY_BYTES) {
        let message = format!("a note has at most {MAX_NOTE_BYTES} bytes, and an exclusive key {MAX_KEY_BYTES}");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    let (steps, orders, needs): (Vec<Step>, _, Vec<_>) =
        asked.iter().map(|step| checked_step(call, step, note.is_some())).collect::<Result<_, _>>()?;
    let needs = needs.into_iter().flatten().chain(call.tool().map(|tool| Need::Tool(tool.name.clone()))).collect();
    let touches = steps.iter().map(|Step { slot, shape, .. }| {
        let is_change = !plugin.manifest().programs[slot].shapes[shape].read_only;
        Touch::new(Target::program(slot, shape, note.as_ref().map(|_| record.id())), is_change)
    });
    let touches = touches.collect();
    let plan = Plan { note, exclusive, ..plan(plugin, record, steps) };
    let mut admitted = Admitted { plan, orders, touches, needs, report: None };
    match copy {
        Some(copy) => admitted.needs.extend(copying::arrange(call, &mut admitted.plan, copy)?),
        None => copying::require_no_copy(plugin, &admitted.plan)?,
    }
    Ok(admitted)
}

/// For a step of the host's own, which needs no approval and changes nothing.
pub fn own_step(plugin: &Plugin, record: Record, step: Step, needs: Vec<Need>) -> Admitted {
    let touches = vec![Touch::new(Target::program(&step.slot, &step.shape, None), false)];
    let (variables, passages, logins, ports) = Default::default();
    let orders = vec![Order { slot: step.slot.clone(), variables, passages, logins, ports }];
    Admitted { plan: plan(plugin, record, vec![step]), orders, touches, needs, report: None }
}

fn plan(plugin: &Plugin, record: Record, steps: Vec<Step>) -> Plan {
    let limits = plugin.limits;
    let limit = |what: &str, key, value: u64, unit: u64| Limit {
        most: value * unit,
        refusal: plugin.advisor.over_limit(&format!("the program {what}"), key, value),
    };
    Plan {
        record,
        kernel: Kernel::current(),
        output: limit("printed too much", "output_mb", limits.output_mb(), MIB),
        memory: limit("used too much memory", "program_memory_mb", limits.program_memory_mb(), MIB),
        processor: limit("used too much processor time", "program_cpu_seconds", limits.program_cpu_seconds(), 1),
        written: limit("wrote too much", "program_written_mb", limits.program_written_mb(), MIB),
        file_bytes: limits.written_mb().max(limits.output_mb() + 1) * MIB,
        note: None,
        exclusive: None,
        steps,
        copying: None,
    }
}

fn checked_step(call: &Call, asked: &Asked, is_job: bool) -> Result<(Step, Order, Vec<Need>), Error> {
    let (plugin, command) = (&call.plugin, &asked.command);
    let grant = plugin.grants.programs.of(&command.slot, &plugin.advisor)?;
    let slot = &plugin.manifest().programs[&command.slot];
    let shape = declared_shape(slot, &command.shape)?;
    let gate = format!("{}.{}", command.slot, command.shape);
    let confinement = slot.confinement(shape);
    check_use(call, &gate, shape, &confinement, asked, is_job)?;

    let arguments = slot
        .match_arguments(&shape.arguments, &command.arguments, &plugin.grants.settings.in_force)
        .map_err(|mismatch| {
            let usage = shortened(&shape.arguments.to_string(), 1000);
            let fault = format!("{} (`{gate}` takes: {usage})", mismatch.message);
            match mismatch.setting {
                Some(setting) => plugin.advisor.not_granted(fault, &Kind::Settings.key(&setting), "VALUE").into(),
                None => Error::new(ErrorKind::Forbidden, fault),
            }
        })?;
    for (name, value) in &command.variables {
        let forbidden = |fault: String| {
            Error::new(ErrorKind::Forbidden, format!("the variable {:?} of `{gate}` {fault}", shortened(name, 100)))
        };
        let type_name = confinement.variables.get(name).ok_or_else(|| forbidden("is not declared".into()))?;
        slot.check_value(type_name, value, &plugin.grants.settings.in_force).map_err(forbidden)?;
    }
    let passages = passages(call, shape, &confinement);
    let Resolved { step, logins, mut needs } =
        call.with_places(|places| Resolver::new(places, grant, shape, &confinement, asked).step(&arguments))?;
    needs.extend(passages.iter().map(|passage| Need::Endpoint(passage.slot.clone(), passage.binding.clone().into())));
    let open = passages.iter().flat_map(|passage| {
        passage
            .open
            .iter()
            .filter(|name| !passage.closed.contains(name))
            .map(|name| &passage.binding.declared.routes[name])
    });
    needs.extend(open.filter(|route| !route.when.is_empty()).map(|route| Need::Settings(route.when.clone())));
    needs.extend([Need::Program(command.slot.clone(), grant.clone().into()), Need::Settings(shape.when.clone())]);
    let (slot, ports) = (command.slot.clone(), confinement.ports.first().cloned());
    Ok((step, Order { slot, variables: grant.env.clone(), passages, logins, ports }, needs))
}

/// Whether this call may use the shape at all, and in this way.
fn check_use(
    call: &Call,
    gate: &str,
    shape: &Shape,
    confinement: &Confinement,
    asked: &Asked,
    is_job: bool,
) -> Result<(), Error> {
    let plugin = &call.plugin;
    let forbidden = |fault: &str| Err(Error::new(ErrorKind::Forbidden, format!("the plugin's manifest {fault}")));
    if !shape.tools.is_empty() && !call.tool().is_some_and(|tool| shape.tools.contains(&tool.name)) {
        return forbidden(&format!("keeps `{gate}` for other tools"));
    }
    if is_job && !shape.background {
        return forbidden(&format!("does not declare `{gate}` as `background`, so it cannot be a job"));
    }
    if (asked.piped || !asked.command.stdin.is_empty()) && !shape.stdin {
        return forbidden(&format!("declares no `stdin` for `{gate}`"));
    }
    if !shape.read_only {
        call.may_write()?;
    }
    if !confinement.ports.is_empty() || !confinement.endpoints.is_empty() {
        call.may_use_network()?;
    }
    plugin.grants.settings.check(&shape.when, &format!("`{gate}`"), &plugin.advisor)?;
    let limit = plugin.limits.output_mb();
    match asked.command.stdin.len() as u64 > limit << 20 {
        true => Err(Error::new(
            ErrorKind::LimitExceeded,
            plugin.advisor.over_limit("the input is too large", "output_mb", limit),
        )),
        false => Ok(()),
    }
}

/// A child gets no route that the plugin itself could not use in this call.
fn passages(call: &Call, shape: &Shape, confinement: &Confinement) -> Vec<Passage> {
    let bound = call.plugin.grants.endpoints.bound().iter().filter(|(slot, _)| confinement.endpoints.contains(slot));
    let passages = bound.map(|(slot, binding)| {
        let routes = binding.declared.routes.iter();
        let open = routes.clone().filter(|(_, route)| {
            (route.tools.is_empty() || call.tool().is_some_and(|tool| route.tools.contains(&tool.name)))
                && (route.changes_nothing() || !shape.read_only)
        });
        let whose_gate = |is: fn(&Call, &str, Option<&str>) -> bool| {
            let routes =
                routes.clone().filter(|(name, route)| is(call, &format!("{slot}.{name}"), route.approval.as_deref()));
            routes.map(|(name, _)| name.clone()).collect()
        };
        Passage {
            reply_limit: ReplyLimit::of(&call.plugin),
            slot: slot.clone(),
            binding: binding.clone(),
            open: open.map(|(name, _)| name.clone()).collect(),
            closed: routes
                .clone()
                .filter(|(name, _)| call.plugin.check_route(slot, name).is_err())
                .map(|(name, _)| name.clone())
                .collect(),
            gated: whose_gate(gate::is_closed),
            waived: whose_gate(gate::is_waived),
        }
    });
    passages.collect()
}

fn describe(asked: &Asked, step: &Step, discretion: &Discretion) -> String {
    let shown = |part: &Part| match part {
        Part::Known(text) => discretion.text(text),
        Part::Scratch => "${scratch}".into(),
        Part::Provided(name) => format!("${{{name}}}"),
    };
    // Quoting for a terminal spells a line break and a written `\n` alike, so backslashes are doubled first.
    let quoted = |word: &str| shell_word(&word.replace('\\', "\\\\"));
    let variables =
        asked.command.variables.iter().map(|(name, value)| format!("{name}={}", quoted(&discretion.text(value))));
    let arguments = step.arguments.iter().map(|argument| quoted(&argument.0.iter().map(shown).collect::<String>()));
    let words: Vec<_> = variables.chain([quoted(&step.program.to_string_lossy())]).chain(arguments).collect();
    let mut lines = vec![format!("{}{}", if asked.piped { "| " } else { "" }, words.join(" "))];
    let input = &asked.command.stdin;
    if !input.is_empty() {
        lines.push(discretion.payload("input", input));
    }
    if !asked.tolerated.is_empty() {
        let tolerated: Vec<_> = asked.tolerated.iter().map(|words| discretion.text(words)).collect();
        lines.push(format!("(goes on after failing with {tolerated:?})"));
    }
    lines.join("\n")
}

pub fn declared_shape<'a>(slot: &'a ProgramSlot, name: &str) -> Result<&'a Shape, Error> {
    slot.shapes.get(name).ok_or_else(|| Error::forbidden(unknown("shape", name, slot.shapes.keys())))
}
