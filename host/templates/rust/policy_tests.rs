
#[test]
fn the_higher_count_wins() -> Result<()> {
    let with = |replicas: u32| json!({"spec": {"replicas": replicas}});
    let decide = |desired, live| testing::Fake::new().decide::<NeverScaleDown>(with(desired), Some(with(live)));
    assert_eq!(decide(2, 5)?.action, Action::Apply(with(5)));
    assert_eq!(decide(8, 5)?.action, Action::Apply(with(8)));
    Ok(())
}
