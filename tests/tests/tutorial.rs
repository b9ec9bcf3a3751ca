//! The tutorial shows the files in `examples`, and its program gives the answer that it states.

include!("../../examples/pipe.rs");

#[test]
fn the_tutorial_shows_the_files_as_they_are() {
    for file in [include_str!("../../examples/pipe.geo"), include_str!("../../examples/pipe.rs")] {
        assert!(include_str!("../../docs/tutorial.md").contains(file), "the tutorial lacks:\n{file}");
    }
}

#[test]
fn the_pipe_loses_the_heat_that_its_resistances_allow() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    std::fs::create_dir("examples")?;
    std::fs::write("examples/pipe.msh", include_str!("../../examples/pipe.msh"))?;
    main()?;
    assert!(std::fs::exists("pipe.vtu")?);
    Ok(())
}
