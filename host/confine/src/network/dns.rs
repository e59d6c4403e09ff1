//! As much of a name server as a resolver needs to find a host.

use std::net::IpAddr;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

/// So many always fit into the 512 bytes that every resolver takes.
const MAX_ANSWERS: usize = 8;
const SECONDS_TO_LIVE: u32 = 5;

pub fn reply(query: &[u8], look_up: impl FnOnce(&str) -> Vec<IpAddr>) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let [question] = &query.questions[..] else { return None };
    let name = question.qname.to_string();
    // Programs ask for the name of an address only to show it.
    let addresses = if question.qtype == QTYPE::TYPE(TYPE::PTR) { Vec::new() } else { look_up(&name) };
    let answers = addresses.iter().filter_map(|address| match (*address, question.qtype) {
        (IpAddr::V4(address), QTYPE::TYPE(TYPE::A)) => Some(RData::A(address.into())),
        (IpAddr::V6(address), QTYPE::TYPE(TYPE::AAAA)) => Some(RData::AAAA(address.into())),
        _ => None,
    });

    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    *reply.rcode_mut() = if addresses.is_empty() { RCODE::NameError } else { RCODE::NoError };
    reply.questions.push(question.clone());
    let record = |data| ResourceRecord::new(question.qname.clone(), CLASS::IN, SECONDS_TO_LIVE, data);
    reply.answers.extend(answers.take(MAX_ANSWERS).map(record));
    reply.build_bytes_vec_compressed().ok()
}
