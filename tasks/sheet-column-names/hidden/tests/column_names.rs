use sheet::Address;

#[test]
fn every_column_prints_and_parses_as_its_name() {
    let single = ('A'..='Z').map(String::from);
    let double =
        ('A'..='Z').flat_map(|first| ('A'..='Z').map(move |second| format!("{first}{second}")));
    for (column, letters) in (1..).zip(single.chain(double)) {
        let address = Address::new(column, 7).unwrap();
        assert_eq!(address.to_string(), format!("{letters}7"));
        assert_eq!(format!("{letters}7").parse(), Ok(address));
    }
}

#[test]
fn the_sheet_keeps_its_edges() {
    assert_eq!("zz9999".parse::<Address>().unwrap().to_string(), "ZZ9999");
    assert!("AAA1".parse::<Address>().is_err());
    assert!(Address::new(703, 1).is_none());
}
