import Nearby

let name: String = CommandLine.arguments.dropFirst().first ?? "someone"
let group = try PeerGroup(service: ServiceType("headcount"), name: name, trust: .any)
try group.receive(Int.self) { count, sender in print(sender, "counts", count) }
try await group.start()
for try await peers in group.snapshots { try await group.send(peers.connected.count + 1) }
