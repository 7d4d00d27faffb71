import Foundation
import Testing

struct TransferSimulationTests {
  /// FERRY_SEEDS is a count, such as 10000, or a range, such as 17-17.
  private static var seeds: ClosedRange<UInt64> {
    let given = ProcessInfo.processInfo.environment["FERRY_SEEDS"] ?? ""
    let numbers = given.split(separator: "-").compactMap { UInt64($0) }
    let first = numbers.count > 1 ? numbers[0] : 1
    return first...max(first, numbers.last ?? 300)
  }

  @Test func whatUsersDecideStaysDecidedAndAllElseArrivesOnce() {
    var seedsByFault: [Substring: [UInt64]] = [:]
    var shortestTraces: [Substring: String] = [:]
    for seed in Self.seeds {
      let scenario = Scenario(seed: seed)
      defer { scenario.world.end() }
      scenario.play()
      guard let fault = scenario.world.faults.first?.prefix(while: { $0 != ":" }) else { continue }
      seedsByFault[fault, default: []].append(seed)
      guard seedsByFault[fault, default: []].count <= 20 else { continue }
      let trace = "Seed \(seed):\n\(scenario.world.trace)"
      if trace.utf8.count < shortestTraces[fault]?.utf8.count ?? .max { shortestTraces[fault] = trace }
    }
    for (fault, seeds) in seedsByFault {
      Issue.record("\(fault), with \(seeds.count) seeds: \(seeds.prefix(10))\n\(shortestTraces[fault] ?? "")")
    }
  }
}
