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
    ("nonsense\n", "not understood"), (#"{"version":2,"message":{"status":{}}}"# + "\n", "two versions"),
    (String(repeating: "x", count: 70_000), "longer than"),
  ])
  func aBadRequestGetsAnErrorAndHarmsNothing(request: String, complaint: String) async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.receiving {
      let name = try #require(bob.folder.list("state/control").first)
      let socket = try LocalSocket(
        connectingTo: Array(name.utf8), in: try Directory(at: bob.home.controlFolder))
      try await socket.write(Array(request.utf8))
      #expect(String(decoding: try await socket.read(), as: UTF8.self).contains(complaint))
      #expect(try await bob.control.status().services.count == 1)
    }
  }

  @Test func aFollowerOfTheFirstReleaseIsSentNoQueues() async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.command { service in
      try await alongside {
        try await service.serve([try await InboxService(service)])
      } do: {
        try await bob.waitForEvent("ready")
        let line = try #require(try await ControlEndpoint.all(in: bob.home).first?.connect())
        try await line.send(.follow(withQueues: nil))
        let queue = QueueStatus(process: 1, direction: .incoming, peer: .init(id: bob.id, name: "x"))
        try await alongside {
          while true {
            [.queue(queue), .queueEnded(queue), .notice("")].forEach(service.report)
            try await Task.sleep(for: .milliseconds(5))
          }
        } do: {
          for _ in 0..<3 {
            guard case .event(.notice)? = try await line.receive() else { throw TestFailure("not a notice") }
          }
        }
      }
    }
  }

  @Test func withNothingRunningStatusListsTheOutboxAndSteeringSaysWhatToDo() async throws {
    let bob = try await LoopbackDevice("bob")
    try bob.folder.write("Outbox/loose", "x")
    try bob.folder.write("Outbox/@alice/aimed", "x")
    let report = try await bob.control.status()
    #expect(report.services.isEmpty && report.backlog.map(\.name) == ["@alice/aimed", "loose"])
    #expect(try await failure { try await bob.control.steer(.pause, .all) }.message.contains("ferry run"))
  }

  @Test func aCommandWithoutAnOperandListsTheCandidatesWhenThereAreSeveral() async throws {
    let (alice, bob) = (try await LoopbackDevice("alice"), try await LoopbackDevice("bob"))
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
