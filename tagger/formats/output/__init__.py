"""Output that is common to all formats: conversion, verification and safe destinations."""
