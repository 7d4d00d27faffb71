import FerryTestSupport
import Testing

/// A name, or `browser:` alone, reaches only a visitor whose code the user has confirmed.
struct VisitorConfirmationTests {
  let desk: Receiver
  let phone: PageVisit

  init() async throws {
    desk = try await Receiver(["--web"])
    phone = try await PageVisit(desk.web)
  }

  private func send(to peer: [String], onTerminal: Bool = false) throws -> TestProcess {
    try desk.device.start(
      ["send", "--text", "hello"] + peer, options: .init(terminalColumns: onTerminal ? 100 : nil))
  }

  private func expectDelivery(by process: TestProcess) async throws {
    try await phone.waitForHandout()("POST", "/shown")
    #expect(try await process.waitForExit().status == 0)
    try await phone.waitForHandout("delivered")
  }

  @Test(arguments: ["browser:iphone", "browser:"]) func aScriptMustGiveTheCodeOnce(name: String) async throws
  {
    let refusal = try await send(to: ["--to", name]).finish()
    #expect(refusal.status == 4 && refusal.errors.contains("ferry send FILE --to \(phone.id)"), "\(refusal)")
    #expect(try await phone.handouts().isEmpty)
    try await expectDelivery(by: send(to: ["--to", phone.id]))
    try await expectDelivery(by: send(to: ["--to", name]))

    let namesake = try await PageVisit(desk.web)
    try await phone.leave()
    try await waitUntil("the first visitor to go") {
      let peers = try await desk.device.run(["peers", "--wait", "0.5"]).output
      return peers.contains(namesake.id) && !peers.contains(phone.id)
    }
    #expect(try await send(to: ["--to", name]).finish().status == 4)
    #expect(try await namesake.handouts().isEmpty)
  }

  @Test(arguments: [["--to", "browser:iphone"], []]) func aTerminalAsks(peer: [String]) async throws {
    for answer in ["n", "y"] {
      let process = try send(to: peer, onTerminal: true)
      if peer.isEmpty {
        try await process.waitForText("iPhone")
        try process.type("iPhone\r")
      }
      try await process.waitForText("Does your page show that code?")
      #expect(process.output.contains(phone.id))
      try process.type(answer + "\r")
      if answer == "y" {
        try await expectDelivery(by: process)
      } else {
        #expect(try await process.waitForExit().status == 4)
        #expect(try await phone.handouts().isEmpty)
      }
    }
    try await expectDelivery(by: send(to: ["--to", "browser:iphone"]))
  }

  @Test func aCommandThatSendsNothingNeitherAsksNorConfirms() async throws {
    for name in ["browser:iphone", phone.id] {
      #expect(try await desk.device.run(["doctor", name]).output.contains("has the page open"))
      let queued = try await desk.device.run(["send", desk.home.write("a", "a"), "--queue", "--to", name])
      #expect(queued.status == 2 && queued.errors.contains("no receipt"), "\(queued)")
    }
    #expect(try await send(to: ["--to", "browser:iphone"]).finish().status == 4)
  }
}
