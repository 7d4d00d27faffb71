import FerryHome
import FerryTestSupport
import Foundation
import NearbyPlatform
import Testing

@testable import FerryKit

@Suite(.timeLimit(.minutes(3)))
struct ControlTests {
  private func mode(of path: String) throws -> Int? {
    try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int
  }

  @Test func onlyTheOwnerCanReachTheSocketAndItGoesWithTheService() async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.receiving {
      let name = try #require(bob.folder.list("state/control").first)
      #expect(try mode(of: bob.folder["state/control"]) == 0o700)
      #expect(try mode(of: bob.folder["state/control/\(name)"]) == 0o600)
    }
    #expect(bob.folder.list("state/control").isEmpty)
  }

  @Test func aHomeTooLongForASocketAddressWorks() async throws {
    let bob = try await LoopbackDevice("bob", in: String(repeating: "long", count: 50))
    try await bob.receiving { () async throws in #expect(try await bob.control.status().services.count == 1) }
  }

  @Test func aStaleSocketIsPassedOverAndRemoved() async throws {
    let bob = try await LoopbackDevice("bob")
    _ = try ControlSocket(in: bob.home)
    #expect(bob.folder.list("state/control").count == 1)
    // A child of another test may hold the descriptor for the instant before it executes.
    try await waitUntil("the socket to go") {
      try await bob.control.status().services.isEmpty && bob.folder.list("state/control").isEmpty
    }
  }

  @Test(arguments: [
    ("nonsense\n", 1, "not understood"),
    (#"{"version":1,"message":{"status":{}}}"# + "\n", 1, "two versions"),
    ("x", KitLimits.controlRequestBytes + 1, "longer than"),
  ])
  func aBadRequestGetsAnErrorAndHarmsNothing(request: String, times: Int, complaint: String) async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.receiving {
      let name = try #require(bob.folder.list("state/control").first)
      let socket = try LocalSocket(
        connectingTo: Array(name.utf8), in: try Directory(at: bob.home.controlFolder))
      try await socket.write(Array(String(repeating: request, count: times).utf8))
      #expect(String(decoding: try await socket.read(), as: UTF8.self).contains(complaint))
      #expect(try await bob.control.status().services.count == 1)
    }
  }

  @Test func withNothingRunningStatusListsTheOutboxAndSteeringWorksOnIt() async throws {
    let bob = try await LoopbackDevice("bob")
    try bob.folder.write("Outbox/loose", "x")
    try bob.folder.write("Outbox/@alice/aimed", "x")
    let report = try await bob.control.status()
    #expect(report.services.isEmpty && report.backlog.map(\.name).sorted() == ["@alice/aimed", "loose"])
    #expect(try await bob.control.steer(.pause, .names(["aimed"])) == ["@alice/aimed"])
    #expect(try await bob.control.status().backlog.filter(\.isPaused).map(\.name) == ["@alice/aimed"])
    #expect(try await failure { try await bob.control.steer(.accept, .all) }.message.contains("ferry run"))
  }

  @Test func aCommandWithoutAnOperandListsTheCandidatesWhenThereAreSeveral() async throws {
    let alice = try await LoopbackDevice("alice")
    let bob = try await LoopbackDevice("bob")
    try await bob.ask(about: alice)
    try await bob.receiving {
      async let one = alice.send(try alice.folder.write("one.txt", "1"), to: bob.target)
      async let two = alice.send(try alice.folder.write("two.txt", "2"), to: bob.target)
      let offers = try await bob.waitForOffers(2)
      let error = try await failure { try await bob.control.steer(.accept, .names([])) }
      #expect(error.status == .usage && offers.allSatisfy { error.message.contains($0.id) })
      #expect(try await bob.control.steer(.decline, .names(["ONE.txt"])) == ["one.txt"])
      #expect(try await one == .refused)
      #expect(try await bob.control.steer(.accept, .names([])) == ["two.txt"])
      #expect(try await two == .done)
    }
  }
}
