import FerryHome
import NearbyResources
import Testing

@testable import FerryKit

/// Orders of events that the simulation draws too seldom for its short run.
struct LateDecisionTests {
  let world = World()

  private var bob: Machine { world[World.bob] }

  /// Leaves one offer of "a" open on both sides.
  private func offer() {
    world.answersAtOnce = false
    world.write(["a"])
    world.wait(.seconds(1))
  }

  private func steerAtReceiver(_ action: SteeringAction) {
    bob.command { table in _ = table.steer(action, .names(table.rows.keys.map(\.description))) }
    world.settle()
  }

  @Test func aCancelHoldsTheNewVersionThoughTheOldOneArrives() {
    offer()
    let first = world.offers[0].items[0]
    bob.journal[first.resource] = (first.version, isCommitted: true)
    world.write(["a"])
    world.steer(.cancel, .all)
    world.answer(0)
    world.wait(.seconds(20))
    #expect(world.held == ["a"] && world.offers.count == 1)
  }

  @Test func aReceiversCancelOfAnOldVersionEndsItsPause() {
    offer()
    steerAtReceiver(.pause)
    world.answer(0)
    world.answersAtOnce = true
    world.write(["a"])
    world.wait(.seconds(20))
    #expect(bob.inbox.isEmpty)
    steerAtReceiver(.cancel)
    world.wait(.seconds(20))
    #expect(world.sentNames == ["a"])
  }

  @Test func aReceiverTakesBackAPauseThatCameTooLate() throws {
    offer()
    var record = try #require(bob.run?.table.rows.values.first?.record)
    let circumstances = TransferContext(time: 0, standingWish: .go, partialLifetime: 1)
    _ = record.apply(.paused, in: circumstances)
    let effects = record.apply(.ended(.received([Arrival(paths: [], bytes: 10)])), in: circumstances)
    let said: [SteeringNote.Kind] = effects.compactMap { effect in
      guard case .sendNote(let kind, _) = effect else { return nil }
      return kind
    }
    #expect(said == [.go])
  }

  @Test func aPartExpiresOnlyOnceItsPauseIsLifted() {
    offer()
    steerAtReceiver(.pause)
    world.sender.kill()
    world.wait(.seconds(30 * 86400))
    #expect(bob.records.count == 1)
    steerAtReceiver(.resume)
    world.wait(.seconds(30 * 86400))
    #expect(bob.records.isEmpty)
  }

  @Test func anArrivalIsLoggedOnceThoughACommandStoredItsItemAfterAKill() {
    world.worksAtOnce = false
    world.write(["a"])
    world.wait(.seconds(1))
    world.sender.run?.workOnce()
    world.wait(.seconds(1))
    #expect(world.sender.history.count == 1 && world.sender.records.isEmpty)
    world.sender.kill()
    world.sender.command { _ in }
    world.worksAtOnce = true
    world.sender.start()
    world.wait(.seconds(1))
    #expect(world.sentNames == ["a"] && world.sender.history.count == 1)
  }
}
