//! The manual's links.

use std::path::{Path, PathBuf};

use crate::support::ROOT;

fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for folder in [".", "docs", "certs", "charts/berth"] {
        for entry in std::fs::read_dir(Path::new(ROOT).join(folder)).unwrap() {
            pages.push(entry.unwrap().path());
        }
    }
    pages.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages
}

/// As GitHub names them.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let mut anchors = Vec::new();
    for heading in text.lines().filter(|line| line.starts_with('#')) {
        let mut anchor = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        anchor.retain(|c| c.is_alphanumeric() || c == '-');
        anchors.push(anchor);
    }
    anchors
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for rest in text
            .split("](")
            .skip(1)
            .filter(|rest| !rest.starts_with("http"))
        {
            let (link, _) = rest.split_once(')').unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let is_found =
                target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.into()));
            assert!(is_found, "{} links to {link}", page.display());
        }
        let name = page.strip_prefix(ROOT).unwrap().to_str().unwrap();
        assert!(
            !name.starts_with("docs/") || readme.contains(name),
            "{name}"
        );
    }
}
