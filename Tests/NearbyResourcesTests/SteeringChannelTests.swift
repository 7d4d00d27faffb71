import FerryTestSupport
import Nearby
import NearbyPlatform
import Testing

@testable import NearbyResources

@Suite(.timeLimit(.minutes(2))) struct SteeringChannelTests {
  private let pair: SessionPair

  init() async throws { pair = try await SessionPair() }

  private func open() async throws -> SteeringChannel {
    try #require(try await pair.near.openSteeringChannel(to: pair.bob))
  }

  @Test func theReceiverMaySpeakFirstAndTheChannelEndsWithItsHandler() async throws {
    let offers = pair.far.offers { try? await $0.send([SteeringNote(.pause, item: nil)]) }
    defer { withExtendedLifetime(offers) {} }
    let channel = try await open()
    #expect(try await channel.receive() == [SteeringNote(.pause, item: nil)])
    await #expect(throws: NearbyError.self) { try await channel.receive() }
  }

  @Test func anyNumberOfNotesArrivesInOrder() async throws {
    let notes = (0..<50_000).map {
      SteeringNote(SteeringNote.Kind.allCases[$0 % 5], item: ResourceID(), version: UInt128($0))
    }
    let offers = pair.far.offers { channel in
      while let heard = try? await channel.receive() { try? await channel.send(heard) }
    }
    defer { withExtendedLifetime(offers) {} }
    let channel = try await open()
    async let sent: Void = channel.send(notes)
    var echoed: [SteeringNote] = []
    while echoed.count < notes.count { echoed += try await channel.receive() }
    try await sent
    let isSame = echoed == notes
    #expect(isSame)
  }

  @Test func aHandlerThatIsStillRunningDoesNotHoldUpTheEndOfOffers() async throws {
    let isReleased = Watched(false)
    defer { isReleased.set(true) }
    let offers = pair.far.offers { channel in
      try? await channel.send([SteeringNote(.go, item: nil)])
      try? await isReleased.wait { $0 }
    }
    let channel = try await open()
    _ = try await channel.receive()
    pair.far.close()
    #expect(await offers.first { _ in true } == nil)
    await #expect(throws: NearbyError.self) { try await channel.receive() }
  }

  @Test func aPeerThatOpensTooManyChannelsLosesItsOldest() async throws {
    let offers = pair.far.offers { channel in
      while let heard = try? await channel.receive() { try? await channel.send(heard) }
    }
    defer { withExtendedLifetime(offers) {} }
    let note = [SteeringNote(.go, item: nil)]
    var channels: [SteeringChannel] = []
    for _ in 0...EngineLimits.steeringChannels {
      let channel = try await open()
      try await channel.send(note)
      _ = try await channel.receive()
      channels.append(channel)
    }
    await #expect(throws: NearbyError.self) { try await channels[0].receive() }
    try await channels[1].send(note)
    #expect(try await channels[1].receive() == note)
  }

  @Test func aChannelToOneWhoIsNoMemberIsAnError() async throws {
    #expect(await outcome { try await pair.near.openSteeringChannel(to: Rig.bob) }.code == .notConnected)
  }
}
