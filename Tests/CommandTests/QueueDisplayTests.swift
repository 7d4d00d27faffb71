import FerryHome
import Testing

@testable import ferry

func queue(_ done: Int, of items: Int = 600, peer: Device = device("bob")) -> QueueStatus {
  var status = QueueStatus(process: 1, direction: .outgoing, peer: peer)
  status.items = items
  status.itemsDone = done
  status.phase = .active
  status.bytes = Int64(done) * 2_000_000
  status.total = Int64(items) * 2_000_000
  status.bytesPerSecond = 48_200_000
  return status
}

@Suite struct QueueDisplayTests {
  private func lines(_ events: [Event], width: Int = 79, rows: Int = 12) -> [String] {
    var activity = Activity()
    for event in events { activity.note(event) }
    return ProgressBar(theme: Theme(hasUnicode: true), width: width).lines(for: activity, rows: rows)
  }

  private func said(_ events: [Event], least: ConsoleMessage.Kind = .news) -> [String] {
    var narrator = EventFormatter()
    narrator.leastKind = least
    let start = ContinuousClock.now
    return events.flatMap { narrator.remarks(on: $0, at: start) }.map(\.text)
  }

  private func item(_ number: Int) -> TransferStatus {
    var status = transfer("f\(number)", bytes: 1000)
    status.total = 1000
    status.listSize = 600
    return status
  }

  @Test func aQueueHasOneLineAboveItsFilesInFlight() {
    #expect(
      lines([.progress(transfer()), .queue(queue(212))]) == [
        " 212 of 600 files → bob          ███░░░░░░░  35%   0.4/1.2 GB 48.2 MB/s   0:17",
        "   trip.mov                      ████░░░░░░  45%   230/512 MB",
      ])
    let between = lines([.queue(queue(212)), .delivered(item(1), isComplete: true, identical: 0)])
    #expect(between.count == 2 && between[1].hasPrefix("   f1 "))
    #expect(lines([.queue(queue(600)), .queueEnded(queue(600))]) == [])
  }

  @Test func anItemForSeveralDevicesCountsThem() {
    let copies = (1...6).map {
      TransferStatus(id: "\($0)", direction: .outgoing, name: "trip.mov", peer: device("d\($0)"), total: 9)
    }
    let shown = lines(
      copies.map(Event.started) + copies.prefix(4).map { .delivered($0, isComplete: true, identical: 0) })
    #expect(shown.count == 3 && shown[0] == " trip.mov: 4 of 6 devices")
  }

  @Test func queuesNeverOutgrowTheTerminal() {
    let peers = (0..<7).map { device(String(repeating: "名\($0)", count: $0 * 4 + 1), .stranger) }
    let events: [Event] = peers.enumerated().flatMap { number, peer -> [Event] in
      var copy = TransferStatus(
        id: "\(number)", direction: .outgoing, name: peers[6].name, peer: peer, total: 9)
      copy.phase = .active
      return [.progress(copy)] + (number < 4 ? [.queue(queue(12345, of: 50000, peer: peer))] : [])
    }
    for (width, rows) in [1, 12, 25, 59, 70, 119].flatMap({ width in (0...13).map { (width, $0) } }) {
      let shown = lines(events, width: width, rows: rows)
      #expect(shown.count <= rows && shown.allSatisfy { $0.columns <= width }, "at \(width) by \(rows)")
    }
  }

  @Test func aLongListGetsItsFailuresAndOneSummary() {
    let events: [Event] =
      (0..<597).flatMap { [.started(item($0)), .delivered(item($0), isComplete: true, identical: 0)] } + [
        .failed(item(597), reason: "it is locked"), .cancelled(item(598), reason: ""),
        .cancelled(item(599), reason: ""), .queueEnded(queue(597, of: 597)),
      ]
    #expect(
      said(events) == [
        "f597 to bob failed: it is locked.", "f598 to bob was cancelled.",
        "sent 597 files to bob (597 kB); 2 cancelled, 1 failed.",
      ])
    #expect(said(events, least: .detail).filter { $0.hasPrefix("Sent f") }.count == 597)
  }

  @Test func aPauseOnTheOtherSideShowsAsAPause() {
    var one = transfer()
    var many = queue(212)
    one.phase = .paused
    one.reason = "paused on the other device"
    many.phase = one.phase
    many.reason = one.reason
    #expect(said([.paused(one)]) == ["trip.mov to bob: paused on the other device."])
    #expect(said([.queue(many), .paused(one)]) == ["bob has paused the transfers."])
    #expect(lines([.queue(many)]).first?.hasSuffix("paused there") == true)
  }
}
