import FerryHotspot
import FerryTestSupport
import Testing

/// One device of a simulated agreement. Its effects become pending inputs, which arrive in a random order.
private struct Machine {
  let canHost: Bool
  let hasFiveGHz: Bool
  let consents: Bool
  let isBusy: Bool
  /// The bands on which hosting, and joining, really work.
  let hosts: Set<Hotspot.Band>
  let joins: Set<Hotspot.Band>
  var agreement: HotspotAgreement
  var pending: [HotspotAgreement.Input] = []
  var inbox: [HotspotAgreement.Input] = []
  var hasConsented = false
  var hasClaimed = false
  var network: (plan: Int, role: Hotspot.Role)?
  var isUp = false
  var address: String?
  var failure: HotspotAgreement.Failure?

  init(as side: HotspotAgreement.Side, claimsFirst: Bool, using random: inout SeededGenerator) {
    func likely() -> Bool { Int.random(in: 0..<8, using: &random) != 0 }
    func bands() -> Set<Hotspot.Band> { Set([.fiveGHz, .twoGHz].filter { _ in likely() && likely() }) }
    canHost = likely() && likely()
    hasFiveGHz = likely()
    consents = likely()
    isBusy = !likely()
    hosts = bands()
    joins = bands()
    agreement = HotspotAgreement(as: side, claimsFirst: claimsFirst)
    pending = [.inspected(.init(canHost: canHost, hasFiveGHz: hasFiveGHz, nonce: random.next()))]
  }
}

private struct Simulation {
  var machines: [Machine]
  var random: SeededGenerator
  let isCut: Bool
  let firstToClaim: Int

  init(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    firstToClaim = Int.random(in: 0...1, using: &random)
    isCut = Int.random(in: 0..<4, using: &random) == 0
    machines = [
      Machine(as: .sender, claimsFirst: firstToClaim == 0, using: &random),
      Machine(as: .receiver, claimsFirst: firstToClaim == 1, using: &random),
    ]
    self.random = random
  }

  /// Whether any host and band can work, judged without the agreement's own list of plans.
  var isPossible: Bool {
    let isFast = machines.allSatisfy(\.hasFiveGHz)
    return machines.allSatisfy { $0.consents && !$0.isBusy }
      && (0...1).contains { host in
        machines[host].canHost
          && machines[host].hosts.intersection(machines[1 - host].joins).contains { isFast || $0 == .twoGHz }
      }
  }

  mutating func run() throws {
    let cut = isCut ? Int.random(in: 0..<16, using: &random) : -1
    var step = 0
    while true {
      if step == cut { for index in 0...1 { machines[index].inbox.append(.disconnected) } }
      let choices = (0...1).flatMap { index in
        (machines[index].pending.isEmpty ? [] : [(index, true)])
          + (machines[index].inbox.isEmpty ? [] : [(index, false)])
      }
      step += 1
      try #require(step < 200, "the agreement does not settle")
      guard let (index, isLocal) = choices.randomElement(using: &random) else {
        if step > cut { return }
        continue
      }
      try feed(
        isLocal ? machines[index].pending.removeFirst() : machines[index].inbox.removeFirst(), to: index)
    }
  }

  private mutating func feed(_ input: HotspotAgreement.Input, to index: Int) throws {
    if input == .consented { machines[index].hasConsented = true }
    if input == .claimed { machines[index].hasClaimed = true }
    if case .up(let plan, _) = input, machines[index].network?.plan == plan { machines[index].isUp = true }
    for effect in machines[index].agreement.handle(input) {
      try #require(machines[index].failure == nil, "\(effect) after the end")
      try perform(effect, on: index)
    }
  }

  private mutating func perform(_ effect: HotspotAgreement.Effect, on index: Int) throws {
    let own = machines[index]
    switch effect {
    case .send(let message):
      machines[1 - index].inbox.append(.received(try #require(HotspotMessage(try message.text))))
    case .ask:
      machines[index].pending.append(own.consents ? .consented : .refuse(cause: "no", isDeclined: true))
    case .claim:
      try #require(index == firstToClaim || machines[firstToClaim].hasClaimed, "claimed out of turn")
      machines[index].pending.append(own.isBusy ? .refuse(cause: "busy", isDeclined: false) : .claimed)
    case .start(let plan, let role):
      try #require(machines.allSatisfy { $0.hasConsented && $0.hasClaimed }, "Wi-Fi touched without consent")
      try #require(own.network == nil, "two networks on one card")
      let band = own.agreement.plans[plan].band
      try #require(role == .guest || (role == .host(band) && own.canHost))
      try #require(role != .guest || machines[1 - index].hosts.contains(band), "joined what never existed")
      machines[index].network = (plan, role)
      let works = (role == .guest ? own.joins : own.hosts).contains(band)
      machines[index].pending.append(
        works ? .up(plan: plan, address: "\(index)") : .down(plan: plan, cause: "failed"))
    case .stop:
      machines[index].network = nil
      machines[index].isUp = false
    case .ready(let address):
      machines[index].address = address
    case .end(let failure):
      machines[index].network = nil
      machines[index].failure = failure
      machines[1 - index].inbox.append(.disconnected)
    }
  }
}

struct HotspotAgreementTests {
  @Test func twoDevicesMeetWheneverTheyCanAndOtherwiseBothGiveUp() throws {
    var hosts: Set<Int> = []
    for seed in UInt64(0)..<3000 {
      var simulation = Simulation(seed: seed)
      try simulation.run()
      let machines = simulation.machines
      guard simulation.isPossible, !simulation.isCut else {
        try #require(machines.allSatisfy { $0.failure != nil && $0.network == nil }, "seed \(seed)")
        let isDisturbed = machines.contains(where: \.agreement.hasTouchedWiFi)
        try #require(
          simulation.isCut || !isDisturbed || machines[0].failure?.isCostly == true, "seed \(seed)")
        continue
      }
      try #require(machines.map(\.address) == ["1", "0"] && machines.allSatisfy(\.isUp), "seed \(seed)")
      try #require(machines[0].network?.plan == machines[1].network?.plan, "seed \(seed)")
      try #require(machines.count { $0.network?.role == .guest } == 1, "seed \(seed)")
      hosts.insert(machines[0].network?.role == .guest ? 1 : 0)
    }
    #expect(hosts == [0, 1])
  }

  @Test func noMessageMakesADeviceJoinBeforeItsUserHasConsented() {
    let radio = HotspotMessage.Radio(canHost: true, hasFiveGHz: true, nonce: 1)
    let messages: [HotspotMessage] = [
      .radio(card: radio), .willing, .claimed, .up(plan: 0, address: "a"), .up(plan: .max, address: "a"),
      .failed(plan: 0, cause: "a"), .failed(plan: .min, cause: "a"),
    ]
    var random = SeededGenerator(seed: 1)
    for _ in 0..<1000 {
      var agreement = HotspotAgreement(
        as: Bool.random(using: &random) ? .sender : .receiver, claimsFirst: true)
      var effects = agreement.handle(.inspected(radio))
      for message in messages.shuffled(using: &random) { effects += agreement.handle(.received(message)) }
      #expect(!agreement.hasTouchedWiFi && !effects.contains(.claim))
    }
  }

  @Test func onlyWhatBluetoothCarriesInSecondsStaysOnIt() {
    #expect(HotspotTiming.fittingBluetooth([(.max, 1), (300_000, 1), (10, 1), (300_001, 1)]) == [2, 1])
    #expect(HotspotTiming.fittingBluetooth([(0, 20_000)]).isEmpty)
  }

  @Test func aCostlyFailureIsNotRepeatedForATimeThatGrows() {
    var timing = HotspotTiming()
    let start = ContinuousClock.now
    timing.note(.init(cause: "no card"), at: start)
    #expect(timing.obstacle(at: start) == nil)
    for minutes in [1, 2, 4, 8, 16, 30, 30] {
      timing.note(.init(cause: "declined", isCostly: true), at: start)
      #expect(timing.obstacle(at: start + .seconds(minutes * 60 - 1))?.cause == "declined")
      #expect(timing.obstacle(at: start + .seconds(minutes * 60)) == nil)
    }
    timing.noteSuccess()
    for obstacle in [nil, "lost"] {
      timing.noteLoss(.init(cause: "lost", isCostly: true), at: start)
      #expect(timing.obstacle(at: start)?.cause == obstacle)
    }
  }
}
