import Foundation
import NearbyPlatform
import Testing

@testable import FerryHome
@testable import FerryKit

struct EventTests {
  let transfer = TransferStatus(
    id: "abc123", direction: .incoming, name: "x",
    peer: Device(id: DeviceID(kind: .native, text: "AAAAAAAA-BBBBBBBB"), name: "bob", standing: .trusted),
    total: 9)

  @Test func progressHasTheKeysThatScriptsRead() {
    #expect(
      Event.progress(transfer).jsonLines.map(\.line) == [
        #"{"event":"progress","transfer":"abc123","direction":"incoming","name":"x","peer":"bob","#
          + #""peerId":"AAAAAAAA-BBBBBBBB","trusted":true,"bytes":0,"total":9,"entries":0,"state":"waiting"}"#
      ])
  }

  @Test func eachReceivedPathIsExactInJSONAndHarmlessOnATerminal() throws {
    let awkward = "/in/\"a\\b\"\n\u{1B}[0m\u{202E}日本😀"
    let paths = [LocalPath(awkward), LocalPath(bytes: [0x2F, 0xFF])]
    let lines = Event.received(transfer, paths: paths, text: nil).jsonLines.map(\.line)
    let objects = try lines.map { try JSONSerialization.jsonObject(with: Data($0.utf8)) as? [String: Any] }
    #expect(objects.map { $0?["path"] as? String } == [awkward, "/\\xff"])
    #expect(lines.allSatisfy { printable($0) == $0 })
  }

  @Test func aDropIsReportedWhileItChangesAndEndsAfterAQuietMoment() {
    let start = ContinuousClock.now
    let share = Drop.Share(bytes: 0, total: 1000, state: .waiting)
    var drop = Drop(at: start)
    for _ in 0..<4 { drop.replace(nil, with: share, at: start) }
    func step(arriving: Int = 0, cancelling: Int = 0, at milliseconds: Int) -> [String] {
      let now = start + .milliseconds(milliseconds)
      for _ in 0..<arriving { drop.noteArrival(of: 1000, named: "photo", at: nil, now: now) }
      for _ in 0..<arriving + cancelling { drop.replace(share, with: nil, at: now) }
      let (events, notice) = drop.poll(at: transfer.flow, with: transfer.peer, now: now)
      return events.map {
        guard case .queue(let status) = $0 else { return "ended" }
        return "\(status.itemsDone)/\(status.items) \(status.phase) \(status.bytesPerSecond ?? 0)"
      } + (notice.map { [$0.body] } ?? [])
    }
    #expect(step(at: 0) == ["0/4 waiting 0"])
    #expect(step(at: 200) == [])
    #expect(step(arriving: 1, at: 400) == ["1/4 active 5000"])
    #expect(step(arriving: 1, at: 600) == ["2/4 active 5000"])
    #expect(step(cancelling: 2, at: 800) == ["2/2 active 5000"])
    #expect(step(at: 1400) == [])
    #expect(step(at: 1800) == ["ended", "photo and 1 more"])
    #expect(drop.nextPoll == nil)
  }

  @Test func theRateForgetsAnEarlierSpeed() {
    var meter = RateMeter()
    let start = ContinuousClock.now
    #expect(meter.record(5000, at: start) == nil)
    #expect(meter.record(6000, at: start + .seconds(1)) == 1000)
    let later = (2...5).map { meter.record(6000, at: start + .seconds($0)) }
    #expect(later.last == 0)
  }

  @Test func aReaderThatFallsBehindLosesProgressFirstAndIsToldOfTheRest() async throws {
    let queue = EventQueue()
    let transfer = TransferStatus(
      id: "1", direction: .incoming, name: "a", peer: Device(id: try newDeviceID(), name: "b"))
    let heard = Watched<[String: Int]>([:])
    for _ in 0..<KitLimits.queuedEvents { queue.add(.progress(transfer)) }
    for _ in 0..<KitLimits.queuedEvents { queue.add(.notice("")) }
    try await queue.reading { events in
      heard.update {
        for case .progress in events { $0["progress", default: 0] += 1 }
        for case .warning(let message) in events { $0[String(message.prefix(21))] = 1 }
      }
    } during: {
    }
    #expect(heard.value == ["progress": 1000, "1000 events were lost": 1])
  }
}
