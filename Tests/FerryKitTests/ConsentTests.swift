import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

@testable import FerryHome
@testable import FerryKit

@Suite(.timeLimit(.minutes(3)))
struct ConsentTests {
  let alice: LoopbackDevice
  let file: String

  init() async throws {
    alice = try await LoopbackDevice("alice")
    file = try alice.folder.write("note.txt", "hello")
  }

  @Test(arguments: [(Consent.accept, ExitStatus.done), (.decline, .refused), (.block, .refused)])
  func aStrangersOfferGoesAsThePromptSays(consent: Consent, status: ExitStatus) async throws {
    let bob = try await LoopbackDevice("bob")
    let user = ScriptedUser(consent: consent)
    try await bob.receiving(prompter: user) { () async throws in
      #expect(try await alice.send(file, to: bob.target) == status)
      #expect(try await alice.send(file, to: bob.target) == status)
    }
    #expect(bob.folder.exists("Inbox/note.txt") == (consent == .accept))
    #expect(user.offers.value.count == (consent == .accept ? 2 : 1))
    #expect(user.offers.value.first?.peer.label.hasPrefix("unpaired \"alice\"") == true)
  }

  @Test func aTrustedDeviceIsNotAskedAbout() async throws {
    let bob = try await LoopbackDevice("bob")
    let user = ScriptedUser(consent: .decline)
    try await bob.home.store.trust(alice.id, as: "my laptop")
    try await bob.receiving(prompter: user) { () async throws in
      #expect(try await alice.send(file, to: bob.target) == .done)
      #expect(try await bob.waitForEvent("received")["peer"] as? String == "my laptop")
    }
    #expect(try await bob.home.store.history(limit: 9).map(\.outcome) == [.received])
    #expect(try await alice.home.store.history(limit: 9).map(\.outcome) == [.delivered])
  }

  @Test func acceptAllStillRefusesABlockedDevice() async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    try await bob.receiving {
      #expect(try await alice.send(file, to: bob.target) == .done)
      _ = try await bob.command { try await $0.knownDevices.block(alice.id.text) }
      #expect(try await alice.send(file, to: bob.target) == .refused)
    }
  }

  @Test func trustingTheSenderAcceptsItsWaitingOffer() async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.receiving {
      async let status = alice.send(file, to: bob.target)
      _ = try await bob.waitForOffers(1)
      try await bob.home.store.trust(alice.id, as: "alice")
      #expect(try await status == .done)
    }
  }

  @Test func anOfferGoesWhenItsSenderDoes() async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.receiving {
      _ = try await alongside({ _ = try await alice.send(file, to: bob.target) }) {
        try await bob.waitForOffers(1)
      }
      _ = try await bob.waitForOffers(0)
    }
    #expect(bob.folder.list("Inbox").isEmpty)
  }

  @Test func oneDeviceCannotFillTheListOfWaitingOffers() async throws {
    let bob = try await LoopbackDevice("bob")
    try await bob.ask(about: alice)
    try await bob.receiving {
      try await alice.command { service in
        let peer = [try PeerQuery(bob.target)]
        try await withThrowingTaskGroup(of: ExitStatus.self) { group in
          for _ in 0..<KitLimits.pendingOffersPerDevice {
            group.addTask { try await service.send(.text("x"), to: peer) }
          }
          _ = try await bob.waitForOffers(KitLimits.pendingOffersPerDevice)
          group.addTask { try await service.send(.text("one too many"), to: peer) }
          try await waitUntil("the last offer to be put off") {
            alice.events("waiting").contains {
              ($0["reason"] as? String)?.contains("too many offers") == true
            }
          }
          #expect(try await bob.control.steer(.accept, .all).count == KitLimits.pendingOffersPerDevice)
          try await waitUntil("the last offer to be made again") {
            _ = try await bob.control.steer(.accept, .all)
            return alice.events("delivered").count > KitLimits.pendingOffersPerDevice
          }
          #expect(try await group.allSatisfy { $0 == .done })
        }
      }
    }
    let connections = bob.events("detail").filter {
      ($0["message"] as? String)?.contains("connected from") == true
    }
    #expect(connections.count == 1, "concurrent transfers share one session")
  }

  @Test func anAddressThatLeadsToAnUntrustedKeyIsSentNothing() async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    try await bob.receiving {
      #expect(try await alice.send(file, to: bob.address) == .refused)
      #expect(bob.events("offer").isEmpty)
      try await alice.home.store.trust(bob.id, as: "bob")
      #expect(try await alice.send(file, to: bob.address) == .done)
    }
  }

  @Test func aPinnedIDAtAnotherKeysAddressIsSentNothing() async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    try await bob.receiving { () async throws in
      #expect(try await alice.send(file, to: "\(try newDeviceID())@\(bob.address)") == .refused)
    }
    #expect(bob.events("offer").isEmpty)
  }

  @Test func oneRefusalAmongSeveralPeersIsAPartialDelivery() async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = .all }
    let carol = try await LoopbackDevice("carol") { $0.accept = .trusted }
    try await bob.receiving {
      try await carol.receiving { () async throws in
        #expect(try await alice.send(file, to: bob.target, carol.target, bob.target) == .partial)
      }
    }
    #expect(bob.folder.list("Inbox") == ["note.txt"] && carol.folder.list("Inbox").isEmpty)
  }

  @Test func aProbeLearnsWhetherItIsTrustedEvenWhenStrangersAreDeclined() async throws {
    let bob = try await LoopbackDevice("bob") { $0.accept = .trusted }
    try await bob.receiving {
      for isTrusted in [false, true] {
        let (answer, id) = try await alice.command {
          let connection = try await NativeTransport($0.node, home: $0.home).connect(
            to: [bob.address], expecting: nil, for: .probe)
          defer { connection.close() }
          return (try #require(try await ProbeAnswer(from: connection)), connection.device.id)
        }
        #expect(
          answer.trustsUs == isTrusted && answer.acceptance == (isTrusted ? .trusted : nil) && id == bob.id)
        try await bob.home.store.trust(alice.id, as: "alice")
      }
    }
  }
}
