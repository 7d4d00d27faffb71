import FerryHome
import FerryKit
import Testing

@testable import ferry

func device(_ name: String, _ standing: Device.Standing = .trusted) -> Device {
  Device(id: DeviceID(kind: .native, text: "id-of-\(name)"), name: name, standing: standing)
}

func transfer(_ name: String = "trip.mov", peer: Device = device("bob"), bytes: Int64 = 230_400_000)
  -> TransferStatus
{
  var status = TransferStatus(id: name, direction: .outgoing, name: name, peer: peer, total: 512_000_000)
  status.phase = .active
  status.bytes = bytes
  status.bytesPerSecond = 48_200_000
  return status
}

@Suite struct LayoutTests {
  let unicode = Theme(hasUnicode: true)

  @Test(arguments: [
    ("abc", 3), ("日本語", 6), ("한글", 4), ("\u{1112}\u{1161}\u{11AB}", 2), ("e\u{301}", 1), ("🚢", 2), ("❤️", 2),
    ("🇳🇴", 2), ("ｱ", 1), ("Привет", 6), ("a\u{200B}b", 2),
  ])
  func textIsMeasuredInColumns(text: String, columns: Int) { #expect(text.columns == columns) }

  @Test func aBarShowsNamePeerPercentBytesRateAndTimeLeft() {
    #expect(
      ProgressBar(theme: unicode, width: 79).lines(for: transfer())
        == [" trip.mov → bob                  ████░░░░░░  45%   230/512 MB 48.2 MB/s   0:06"])
    #expect(
      ProgressBar(theme: Theme(), width: 39).lines(for: transfer())
        == [" trip.mov -> bob           [##---]  45%", "   230/512 MB 48.2 MB/s   0:06"])
  }

  @Test(arguments: [true, false])
  func noLineIsEverWiderThanTheTerminal(hasUnicode: Bool) {
    let names = [
      "a", String(repeating: "日本語🚢e\u{301}", count: 30) + ".mov", String(repeating: "x", count: 255),
    ]
    var transfers = names.flatMap { name in names.map { transfer(name, peer: device($0, .stranger)) } }
    transfers[0].total = nil
    transfers[1].total = 0
    transfers[2].total = .max
    transfers[2].bytes = 0
    transfers[2].bytesPerSecond = 1
    transfers[3].bytes = .max
    transfers[3].bytesPerSecond = .max
    transfers[4].phase = .paused
    for width in Array(1...82) + [120, 300] {
      let bar = ProgressBar(theme: Theme(hasUnicode: hasUnicode), width: width)
      let lines = bar.lines(for: transfers, rows: 99)
      #expect(!lines.isEmpty && lines.allSatisfy { $0.columns <= width }, "at \(width)")
    }
  }

  @Test func aLongNameKeepsItsStartAndItsExtension() {
    #expect("A very long holiday film.mov".abridged(to: 16, mark: "…") == "A very lo…lm.mov")
  }

  @Test func transfersThatDoNotFitAreCountedAndMovingOnesComeFirst() {
    var transfers = (0..<50).map { transfer("file\($0)") }
    for index in 0..<49 { transfers[index].phase = .waiting }
    let lines = ProgressBar(theme: unicode, width: 79).lines(for: transfers, rows: 4)
    #expect(lines.count == 4)
    #expect(lines.first?.hasPrefix(" file49 ") == true)
    #expect(lines.last == " and 47 more transfers")
  }

  @Test func plainProgressThinsOut() {
    var narrator = EventFormatter()
    let start = ContinuousClock.now
    #expect(
      narrator.remarks(on: .started(transfer()), at: start).map(\.text) == [
        "Sending trip.mov to bob (512 MB)."
      ])
    let lines = (1...600).flatMap {
      narrator.remarks(on: .progress(transfer()), at: start + .milliseconds(100 * $0))
    }
    #expect((5...12).contains(lines.count))
    #expect(lines.first?.text == "trip.mov to bob: 45%, 230/512 MB, 48.2 MB/s, 0:06 left")
  }

  @Test func colourAndSymbolsFollowTheEnvironment() {
    let plain = Theme(terminalWith: ["NO_COLOR": [49], "LC_ALL": [67], "LANG": Array("C.UTF-8".utf8)])
    #expect(!plain.hasColour && !plain.hasUnicode)
    let rich = Theme(terminalWith: ["NO_COLOR": [], "LC_ALL": [], "LANG": Array("de_DE.utf8".utf8)])
    #expect(rich.hasColour && rich.hasUnicode)
  }

  @Test func helpFitsEightyColumns() {
    let help = Help(width: 79)
    for page in [help.overview] + Command.listed.map(help.text) {
      #expect(page.split(separator: "\n").filter { $0.columns > 79 } == [])
    }
  }
}
