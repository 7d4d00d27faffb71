import FerryTestSupport
import NearbyPlatform
import Testing

@testable import FerryHome
@testable import FerryKit

@Suite(.timeLimit(.minutes(3)))
struct PairingTests {
  let ann = ScriptedUser()
  let ben = ScriptedUser()
  let alice: LoopbackDevice

  init() async throws { alice = try await LoopbackDevice("alice") }

  private func pair(_ device: LoopbackDevice, as user: ScriptedUser, with peer: String? = nil) async throws
    -> Device
  {
    try await device.command(prompter: user) { try await $0.pair(with: try peer.map { try PeerQuery($0) }) }
  }

  private func expectPaired(with bob: LoopbackDevice) {
    #expect(alice.home.store.trusted.map(\.id) == [bob.id] && bob.home.store.trusted.map(\.id) == [alice.id])
    #expect(ann.codes.value.count == 1 && ann.codes.value == ben.codes.value)
  }

  @Test func twoPairCommandsConfirmOneCode() async throws {
    let bob = try await LoopbackDevice("bob")
    async let waiting = pair(bob, as: ben)
    try await bob.waitForEvent("ready")
    #expect(try await pair(alice, as: ann, with: bob.address).name == "bob")
    #expect(try await waiting.name == "alice")
    expectPaired(with: bob)
  }

  @Test func sendingToAnUnpairedDevicePairsOnItsTerminalAndThenNeedsNoConsent() async throws {
    let bob = try await LoopbackDevice("bob")
    let file = try alice.folder.write("first.txt", "x")
    try await bob.receiving(prompter: ben) { () async throws in
      #expect(try await alice.send(file, to: bob.address, prompter: ann) == .done)
    }
    expectPaired(with: bob)
    #expect(ben.offers.value.isEmpty)
  }

  @Test(arguments: Settings.Acceptance.allCases)
  func aBackgroundServicePairsOnlyThroughThePairCommand(acceptance: Settings.Acceptance) async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = acceptance }
    try await bob.receiving {
      async let asking = pair(alice, as: ann, with: bob.address)
      try await bob.waitForEvent("pairing-request")
      #expect(try await bob.control.steer(.accept, .all).isEmpty)
      #expect(try await bob.control.status().pairingRequests.map(\.id) == [alice.id])
      #expect(bob.home.store.devices.isEmpty && ann.codes.value.isEmpty)
      _ = try await (pair(bob, as: ben), asking)
    }
    expectPaired(with: bob)
  }

  @Test(arguments: 1...6)
  func devicesThatPickEachOtherAtOnceSeeOneCode(round: Int) async throws {
    let bob = try await LoopbackDevice("bob")
    try await alice.receiving {
      try await bob.receiving {
        async let first = pair(alice, as: ann, with: bob.address)
        async let second = pair(bob, as: ben, with: alice.address)
        _ = try await (first, second)
      }
    }
    expectPaired(with: bob)
  }

  @Test(arguments: [true, false])
  func oneNoLeavesBothUntrusted(isFromInviter: Bool) async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.receiving(prompter: ScriptedUser(confirms: isFromInviter)) {
      let error = try await failure {
        try await pair(alice, as: ScriptedUser(confirms: !isFromInviter), with: bob.address)
      }
      #expect(error.status == .refused)
      try await bob.waitForEvent("warning")
    }
    #expect(alice.home.store.devices.isEmpty && bob.home.store.devices.isEmpty)
  }

  @Test func aSenderIsToldToComeBackWhileOnlyPairingRuns() async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    let hasty = try await LoopbackDevice("hasty") { $0.timeout = .milliseconds(300) }
    try await alongside(
      { _ = try await pair(bob, as: ben) },
      do: {
        try await bob.waitForEvent("ready")
        #expect(try await hasty.send(try hasty.folder.write("x", "x"), to: bob.target) == .unreachable)
      })
  }
}
