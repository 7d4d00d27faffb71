import FerryHome
import FerryKit
import Testing

@testable import ferry

@Suite struct TypingTests {
  func keys(_ typed: String) -> [Key] {
    var decoder = KeyDecoder()
    return decoder.keys(in: typed.utf8)
  }

  func choice(after typed: String, in list: inout PeerList) -> PeerList.Choice? {
    keys(typed).compactMap { list.apply($0) }.first
  }

  func sightings(_ names: String...) -> [Sighting] {
    names.map { Sighting(device: device($0), addresses: []) }
  }

  @Test func aCharacterMayBeSplitAcrossReads() {
    var decoder = KeyDecoder()
    #expect("é🚢".utf8.flatMap { decoder.keys(in: [$0]) } == [.character("é"), .character("🚢")])
  }

  @Test func sequencesBecomeKeysAndUnknownOnesNothing() {
    #expect(keys("\u{1B}[A\u{1B}OB\u{1B}[1;5Pa\u{1B}") == [.up, .down, .character("a"), .escape])
  }

  @Test(arguments: [
    ("ac\u{1B}[Db", "abc"), ("ae\u{301}\u{7F}", "a"), ("one two\u{17}", "one "), ("b\u{01}a\u{05}c", "abc"),
    ("x\u{15}y", "y"),
  ])
  func aLineCanBeEdited(typed: String, text: String) {
    var editor = LineEditor()
    for key in keys(typed) { editor.apply(key) }
    #expect(editor.text == text)
  }

  @Test func aLongLineScrollsToTheCursor() {
    var editor = LineEditor()
    for key in keys(String(repeating: "語", count: 50) + "end") { editor.apply(key) }
    let line = editor.line(after: "> ", width: 11, theme: Theme())
    #expect(line.text == "> 語語語end")
    #expect(line.cursor == 11)
  }

  @Test(arguments: ["\u{1B}[B\r", "2\r", "CA\r", "9\r\u{1B}[B\u{1B}[B\r"])
  func aDeviceIsPickedByArrowNumberOrName(typed: String) {
    var list = PeerList(prompt: "")
    list.update(to: sightings("bob", "carol"))
    #expect(choice(after: typed, in: &list) == .device(sightings("carol")[0]))
  }

  @Test func aNewcomerCannotSlipUnderTheSelection() {
    var list = PeerList(prompt: "")
    #expect(choice(after: "\r", in: &list) == nil)
    list.update(to: sightings("bob"))
    list.update(to: sightings("adam", "bob"))
    #expect(choice(after: "\r", in: &list) == .device(sightings("bob")[0]))
  }

  @Test func aTypedAddressIsNotTakenForANameThatLooksLikeIt() {
    var list = PeerList(prompt: "")
    list.update(to: sightings("10.0.0.2"))
    #expect(choice(after: "10.0.0.2\r", in: &list) == .typed("10.0.0.2"))
  }
}
