import FerryTestSupport
import Foundation
import Testing

/// The programs in Examples, between hosts of a LAN.
struct ExampleTests {
  private func start(_ name: String, _ arguments: String..., on host: LabHost) throws -> TestProcess {
    let folder = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent().path
    return try host.start(["\(folder)/\(name)"] + arguments, options: .init(terminalColumns: 200))
  }

  @Test func aGroupOfThreeCountsItself() async throws {
    let lan = try LAN(hosts: 3)
    let members = try (1...3).map { try start("nearby-group", "m\($0)", on: lan[$0]) }
    for (number, member) in zip(1..., members) {
      for other in 1...3 where other != number { try await member.waitForText("m\(other) counts 3") }
    }
  }

  @Test func theLobbyInvitesTalksAndSendsAFileWithProgress() async throws {
    let lan = try LAN(hosts: 2)
    let scratch = try Scratch()
    let file = try scratch.write("my film", randomBytes: 3_000_000)
    let alice = try start("nearby-lobby", "alice", scratch["alice"], on: lan[1])
    let bob = try start("nearby-lobby", "bob", scratch["bob"], on: lan[2])
    try await alice.waitForText("nearby [bob], connecting [], connected []")
    try alice.type("invite carol\ninvite bob\n")
    try await alice.waitForText("error: 0 peers are called carol")
    try await alice.waitForText("connecting [bob]")
    try await bob.waitForText("alice invites you")
    try bob.type("accept alice\nsay good morning\n")
    try await alice.waitForText("connected [bob]")
    try await alice.waitForText("bob says \"good morning\"")

    try alice.type("send bob /no/such/file\nsend bob \(file)\n")
    try await alice.waitForText("error: cannot read")
    for side in [alice, bob] { try await side.waitForText("my film: 3000000 of 3000000 bytes") }
    try await bob.waitForText("/bob/my%20film")
    #expect(try await differences(between: file, and: scratch["bob/my film"]) == "")

    let earlier = alice.output.count
    try bob.type("\u{4}")
    #expect(try await bob.waitForExit().status == 0)
    try await waitUntil("bob to be gone") {
      alice.output.dropFirst(earlier).contains("nearby [], connecting [], connected []")
    }
  }
}
