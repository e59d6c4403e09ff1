use std::fs;

use super::{CLAUSE, Contract, changex_user, saved_text};

#[test]
fn a_journal_as_windows_saves_it_works_in_a_path_with_spaces_and_accents() {
    let sandbox = changex_user();
    let source = sandbox.write("documents/Mes pièces/Contrat révisé.docx", Contract::bytes());
    let client = sandbox.serve(&[]);
    let contract = Contract::open(&client, source.to_str().unwrap());
    client.call("edit", contract.adding(" Été.")).ok();
    client.kill();
    let journal = source.with_extension("changex");
    fs::write(&journal, format!("\u{feff}{}", fs::read_to_string(&journal).unwrap().replace('\n', "\r\n"))).unwrap();

    sandbox.serve(&[]).call("edit", contract.adding(" Hiver.")).ok();
    let client = sandbox.serve(&[]);
    client.call("save_tracked", Contract::open(&client, "Mes pièces/Contrat révisé.docx").saving()).ok();
    assert_eq!(saved_text(&source.with_file_name("redline.docx")), format!("{CLAUSE} Été. Hiver."));
}
