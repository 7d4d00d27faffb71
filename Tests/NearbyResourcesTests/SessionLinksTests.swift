import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import NearbyResources
import Testing

/// The public API, between two hosts with two links.
struct SessionLinksTests {
  @Test func aReceiverThatDialledOutlivesItsFirstLinkAndItsSessionMovesToTheOther() async throws {
    try await inOwnProcess(hosts: 2, on: [1, 2]) { lan, here in
      let rig = try Rig(["big": .random(12 << 20)])
      let configuration = Node.Configuration(
        service: try ServiceType("resources"), name: "host \(here.number)", identity: try .generate())
      try await Node.run(configuration) { node in
        let session = node.makeSession()
        guard here.number == 1 else {
          try lan.addCable(1, rate: "40mbit")
          try await here.limitRate("40mbit")
          try node.listen(port: 7000)
          let invitation = try #require(await node.invitations.next())
          invitation.accept(into: session)
          try await session.send(.file(at: rig.source.appending("big")), to: invitation.peer)
          #expect(await session.messages.next()?.data == Data("thanks".utf8))
          try await session.send(Data("welcome".utf8))
          return
        }
        try await lan[2].waitUntilListening(on: 7000)
        try await session.invite(addresses: [Address(host: lan[2].address, port: 7000)], expecting: nil)
        var offers = session.offers.makeAsyncIterator()
        let offer = try #require(await offers.next())
        let transfer = Transfer()
        let inbox = try await rig.inbox()
        async let arrival = offer.accept(into: inbox, transfer: transfer)
        try await waitUntil("both links at work") { transfer.carriers.entries.count == 2 }
        try await here.setPlugged(false)
        #expect(try await arrival.bytes == 12 << 20)
        #expect(try rig.visible == rig.offered)
        try await session.send(Data("thanks".utf8))
        #expect(await session.messages.next()?.data == Data("welcome".utf8))
      }
    }
  }
}
