import FerryTestSupport
import Foundation
import Testing

/// One send to three devices that do not know each other, from a sender whose link is the limit.
@Suite(.serialized)
struct SeveralReceiversTests {
  private let size = 24 << 20
  private let alice: TestDevice
  private var others: [TestDevice] = []
  private let source: String

  init() async throws {
    let lan = try LAN(hosts: 4)
    alice = try await TestDevice("alice", on: lan[1])
    for (name, number) in zip(["bob", "carol", "dave"], 2...) {
      others.append(try await TestDevice(name, on: lan[number]))
      try await alice.trust(others[number - 2], withAddress: true)
      try await others[number - 2].trust(alice)
    }
    source = try alice.home.write("album/big", randomBytes: size)
    try await alice.host.limitRate("40mbit")
  }

  private func startReceivers(_ options: (TestDevice) -> [String] = { _ in [] }) async throws -> [TestProcess]
  {
    var processes: [TestProcess] = []
    for device in others {
      processes.append(try await device.serve(["receive", "--verbose"] + options(device)))
    }
    return processes
  }

  private func send(_ options: [String] = []) throws -> TestProcess {
    try alice.start(
      ["send", source, "--json", "--verbose"] + others.flatMap { ["--to", $0.name] } + options)
  }

  /// Returns how many copies the sender uploaded.
  private func expectDelivery(by sender: TestProcess) async throws -> Double {
    let outcome = try await sender.finish()
    #expect(outcome.status == 0, "\(outcome)")
    for device in others {
      #expect(try await differences(between: source, and: device.home["Inbox/big"]) == "")
    }
    return Double(try await alice.host.wireBytes()) / Double(size)
  }

  /// The first receiver that says it passes the file on and draws it from a fellow, too.
  private func middle(of receivers: [TestProcess]) async throws -> Int {
    try await eventually("a chain") {
      receivers.firstIndex { receiver in
        receiver.events.contains { event in
          let fellows = (event["message"] ?? "").split(separator: ", ").filter { !$0.contains("alice on") }
          return fellows.contains { $0.contains("on to") }
            && fellows.contains { $0.contains(" on eth0") && !$0.contains("on to") }
        }
      }
    }
  }

  @Test func theSenderUploadsAboutOneCopyAndBothSidesShowWhoCarriesIt() async throws {
    let receivers = try await startReceivers()
    let sender = try send()
    let device = others[try await middle(of: receivers)]
    let status = try await device.run(["status"]).output
    #expect(status.contains("Carried by") && status.contains("on to"), "\(status)")
    #expect(try await expectDelivery(by: sender) < 1.8)
    let details = sender.events.compactMap { $0["message"] }
    let fellows = others.map { "to \(device.name) is carried by \($0.name)" }
    #expect(fellows.contains { text in details.contains { $0.contains(text) } }, "\(details)")
    for receiver in receivers { #expect(try await receiver.waitForEvent("received")["peer"] == "alice") }
    // The fellows are strangers to each other, yet nobody is asked about them and they leave no record.
    for receiver in receivers { #expect(!receiver.events.contains { $0["state"] == "offered" }) }
    #expect(try await device.run(["history", "--json"]).events.map { $0["peer"] } == ["alice"])
  }

  @Test func itsNameSteersItForEveryDevice() async throws {
    let receivers = try await startReceivers()
    let sender = try send()
    _ = try await middle(of: receivers)
    #expect(try await alice.run(["cancel", "big"]).status == 0)
    #expect(try await sender.finish().status != 0)
    for receiver in receivers { try await receiver.waitForEvent("cancelled") }
  }

  @Test func aFolderInTheOutboxForAllIsPassedOnAndMovesToSent() async throws {
    let receivers = try await startReceivers()
    let sender = try await alice.serve(["watch"])
    try await alice.host.shell("cd '\(alice.home.path)' && mkdir -p Outbox/@all && mv album Outbox/@all/")
    try await sender.waitForEvent("delivered", count: receivers.count)
    try await waitUntil("the move to Sent") { alice.home.exists("Sent/album") }
    for device in others {
      #expect(try await differences(between: alice.home["Sent/album"], and: device.home["Inbox/album"]) == "")
    }
    #expect(try await alice.host.wireBytes() < size * 18 / 10)
  }

  @Test func withRelayOffAtTheSenderEveryDeviceIsServedDirectly() async throws {
    let receivers = try await startReceivers()
    try await alice.host.limitRate("200mbit")
    #expect(try await expectDelivery(by: send(["--no-relay"])) >= 3)
    #expect(receivers.allSatisfy { $0.isRunning })
  }

  @Test(arguments: ["says no", "does not trust the sender", "has blocked the others", "is walled off"])
  func oneThatStaysOutIsServedDirectlyAndPassesNothingOn(why: String) async throws {
    let carol = others[1]
    if why == "does not trust the sender" { #expect(try await carol.run(["forget", "alice"]).status == 0) }
    for other in [others[0], others[2]] {
      if why == "has blocked the others" { #expect(try await carol.run(["block", other.id]).status == 0) }
      if why == "is walled off" { try await carol.host.drop("ip saddr \(other.host.address)") }
    }
    let options = why == "says no" ? ["--no-relay"] : ["--accept", "all"]
    let receivers = try await startReceivers { $0.name == "carol" ? options : [] }
    let copies = try await expectDelivery(by: send())
    #expect(copies >= 2 && copies < 2.9)
    let passOn = receivers.map { $0.events.contains { $0["message"]?.contains("on to") == true } }
    #expect(!passOn[1] && passOn.contains(true))
    #expect(try await carol.host.wireBytes() < size * 13 / 10)
    #expect(receivers.allSatisfy { $0.isRunning })
  }

  @Test func blockingTheFellowsEndsTheExchangeWithThemAtOnce() async throws {
    let receivers = try await startReceivers()
    let sender = try send()
    let device = others[try await middle(of: receivers)]
    for other in others where other.id != device.id {
      try await device.succeed(script: "ferry block \(other.id)")
    }
    let before = try await device.host.traffic()
    try #require(before.received < size * 2 / 3, "too little is left to tell")
    _ = try await expectDelivery(by: sender)
    // What was already in the socket still leaves, and so do acknowledgements.
    #expect(try await device.host.traffic().sent - before.sent < size / 10)
    withExtendedLifetime(receivers) {}
  }

  @Test(arguments: [SIGKILL, SIGSTOP])
  func theRestFinishWithoutOneThatStopsAndItResumesLater(signal: Int32) async throws {
    var receivers = try await startReceivers()
    let sender = try send()
    let victim = try await middle(of: receivers)
    let host = others[victim].host
    try await waitUntil("a third of the file") { try await host.traffic().received > size / 3 }
    receivers[victim].signal(signal)
    try await sender.waitForEvent("delivered", count: 2)
    _ = try await receivers[victim].kill()
    receivers[victim] = try await others[victim].serve(["receive"])
    #expect(try await expectDelivery(by: sender) < 2.5)
    // A process that is only stopped goes on filling its socket.
    if signal == SIGKILL { #expect(try await host.traffic().received < size * 115 / 100) }
    let starts = sender.events.filter { $0.name == "started" && $0["peer"] != others[victim].name }
    #expect(starts.count == 2)
    withExtendedLifetime(receivers) {}
  }
}
