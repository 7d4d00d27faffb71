// swift-tools-version: 6.0
import PackageDescription

// Somebody else's app. Its own targets have common names, which the libraries must leave free.
let package = Package(
  name: "App",
  dependencies: [.package(name: "ferry", path: "../../..")],
  targets: [
    .executableTarget(
      name: "app",
      dependencies: [
        "CSQLite", "CZlib", "Platform", "TestSupport", "Wire",
        .product(name: "Nearby", package: "ferry"),
        .product(name: "NearbyHTTP", package: "ferry"),
        .product(name: "NearbyResources", package: "ferry"),
      ]),
    .target(name: "Platform"),
    .target(name: "TestSupport"),
    .target(name: "Wire"),
    .systemLibrary(name: "CSQLite"),
    .systemLibrary(name: "CZlib"),
  ]
)
